import com.example.Jobs;
import java.util.Map;

public class Application {
  public static void main(String[] args) throws Exception {
    var adapter = new QuartzAdapter("com.example");
    adapter.setBeans(Map.of("mailer", new Jobs.Mailer(), "runtime", Runtime.getRuntime())::get);
    System.out.println("Listening on port " + adapter.listen(0, System.getenv("ADAPTER_TOKEN")).getAddress().getPort());
  }
}
