import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.TimeZone;
import org.quartz.CronExpression;

/** Quartz's side of workloads/cron.ts. Reads lines of expression, zone, start, calls and, if known, last answer; prints calls a second. */
public class QuartzCron {
  record Case(CronExpression cron, long after, int calls, long last) {}

  static long lastOf(CronExpression cron, long after, int calls) {
    Date time = new Date(after);
    for (int i = 0; i < calls; i++) time = cron.getNextValidTimeAfter(time);
    return time.getTime();
  }

  static double measure(List<Case> cases, double seconds) {
    long calls = 0;
    long start = System.nanoTime();
    do {
      for (Case each : cases) {
        if (lastOf(each.cron, each.after, each.calls) != each.last) throw new IllegalStateException("Wrong answer for " + each.cron);
        calls += each.calls;
      }
    } while (System.nanoTime() - start < seconds * 1e9);
    return calls * 1e9 / (System.nanoTime() - start);
  }

  public static void main(String[] args) throws Exception {
    List<Case> cases = new ArrayList<>();
    for (String line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
      String[] fields = line.split("\t");
      CronExpression cron = new CronExpression(fields[0]);
      cron.setTimeZone(TimeZone.getTimeZone(fields[1]));
      long after = Long.parseLong(fields[2]);
      int calls = Integer.parseInt(fields[3]);
      cases.add(new Case(cron, after, calls, fields.length > 4 ? Long.parseLong(fields[4]) : lastOf(cron, after, calls)));
    }
    double seconds = Double.parseDouble(args[0]);
    // The JVM takes several times as long as V8 to reach its full speed here.
    measure(cases, 3 * seconds);
    System.out.println(measure(cases, seconds));
  }
}
