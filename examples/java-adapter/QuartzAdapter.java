import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.quartz.JobKey;
import org.quartz.Scheduler;
import org.quartz.SchedulerContext;
import org.quartz.SchedulerException;
import org.quartz.simpl.PropertySettingJobFactory;
import org.quartz.spi.JobFactory;

/**
 * Runs an application's Quartz jobs for Carillon's quartzTask. Each request names its class, so nothing is registered
 * here. Only classes in the packages that are given are ever loaded.
 */
public final class QuartzAdapter {
  private final List<String> packages;
  private final SchedulerContext context = new SchedulerContext();
  private final Map<JobKey, QuartzRun.Turns> turns = new ConcurrentHashMap<>();
  final ClassLoader loader = Thread.currentThread().getContextClassLoader();
  JobFactory jobFactory = new PropertySettingJobFactory();
  Scheduler scheduler = contextOnlyScheduler();
  Function<String, ?> beans =
      name -> {
        throw new IllegalStateException("The job needs the bean " + name + "; give the adapter its beans with setBeans");
      };

  public QuartzAdapter(String... packages) {
    if (packages.length == 0) throw new IllegalArgumentException("Name the packages of the jobs, such as com.example");
    this.packages = List.of(packages);
  }

  /** Makes each run's job, as Quartz's `setJobFactory` does. Spring's SpringBeanJobFactory fits. */
  public void setJobFactory(JobFactory jobFactory) {
    this.jobFactory = jobFactory;
  }

  /** Finds beans by name, such as `applicationContext::getBean`. */
  public void setBeans(Function<String, ?> beans) {
    this.beans = beans;
  }

  /** What `context.getScheduler()` gives, for jobs that schedule others in a Quartz that is still running. */
  public void setScheduler(Scheduler scheduler) {
    this.scheduler = scheduler;
  }

  /** What `context.getScheduler().getContext()` gives. */
  public SchedulerContext getContext() throws SchedulerException {
    return scheduler.getContext();
  }

  /** Listens on loopback, for an executor on the same host. */
  public HttpServer listen(int port, String token) throws IOException {
    JobLog.install();
    return new Adapter(Map.of("quartz", (request, scheduledAt) -> run(request)), token).listen(port);
  }

  private String run(String request) throws Adapter.Failure {
    JsonObject answer = new QuartzRun(this, new Gson().fromJson(request, QuartzRun.Request.class)).await();
    if (answer.has("error")) throw new Adapter.Failure(answer.toString());
    return answer.toString();
  }

  boolean owns(String className) {
    return packages.stream().anyMatch(each -> (className + ".").replace('$', '.').startsWith(each + "."));
  }

  Class<?> ownClass(String className) throws ClassNotFoundException {
    if (owns(JobValues.elementName(className))) return Class.forName(className, false, loader);
    throw new ClassNotFoundException(className + " is not in the adapter's packages " + packages);
  }

  Class<?> valueClass(String className) throws ClassNotFoundException {
    return JobValues.isValueClass(className) ? Class.forName(className) : ownClass(className);
  }

  QuartzRun.Turns turnsOf(JobKey job) {
    return turns.computeIfAbsent(job, key -> new QuartzRun.Turns());
  }

  /** An unstarted Scheduler would accept a job's triggers and never fire them. This one refuses them. */
  private Scheduler contextOnlyScheduler() {
    return (Scheduler)
        Proxy.newProxyInstance(
            Scheduler.class.getClassLoader(),
            new Class<?>[] {Scheduler.class},
            (self, method, arguments) ->
                switch (method.getName()) {
                  case "getContext" -> context;
                  case "getSchedulerName", "getSchedulerInstanceId", "toString" -> "Carillon";
                  case "isStarted" -> true;
                  case "isShutdown", "isInStandbyMode" -> false;
                  case "hashCode" -> System.identityHashCode(self);
                  case "equals" -> self == arguments[0];
                  default -> throw new SchedulerException(
                      "Scheduler." + method.getName() + " is not available: use Carillon's API, or the adapter's setScheduler");
                });
  }

  /** `QuartzAdapter PORT PACKAGE...`, with the token in ADAPTER_TOKEN. */
  public static void main(String[] args) throws IOException {
    if (args.length < 2) throw new IllegalArgumentException("Usage: QuartzAdapter PORT PACKAGE...");
    var adapter = new QuartzAdapter(Arrays.copyOfRange(args, 1, args.length));
    HttpServer server = adapter.listen(Integer.parseInt(args[0]), System.getenv("ADAPTER_TOKEN"));
    System.out.println("Listening on port " + server.getAddress().getPort());
  }
}
