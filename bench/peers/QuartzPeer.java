import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;
import java.util.Date;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.quartz.*;
import org.quartz.impl.StdSchedulerFactory;
import org.quartz.utils.ConnectionProvider;

/** Quartz's side of the exchange with harness/peers.ts, on a clustered JDBC store or in memory. */
public class QuartzPeer {
  static final int THREADS = 100;
  static final ByteBuffer buffer = ByteBuffer.allocate(3 * 8192 * Double.BYTES).order(ByteOrder.nativeOrder());
  static FileOutputStream fires;
  static HikariDataSource pool;

  /** The same book-keeping as inside/probe.js. */
  public static class Probe implements Job {
    public void execute(JobExecutionContext run) {
      Instant now = Instant.now();
      int schedule = Integer.parseInt(run.getJobDetail().getKey().getName());
      note(now.getEpochSecond() * 1e3 + now.getNano() / 1e6, schedule, run.getScheduledFireTime().getTime());
    }
  }

  static synchronized void note(double startedAt, double schedule, double due) {
    if (!buffer.putDouble(startedAt).putDouble(schedule).putDouble(due).hasRemaining()) flush();
  }

  static synchronized void flush() {
    try {
      fires.write(buffer.array(), 0, buffer.position());
      buffer.clear();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static class Pool implements ConnectionProvider {
    public Connection getConnection() throws SQLException {
      return pool.getConnection();
    }

    public void initialize() {}

    public void shutdown() {}
  }

  static void useDatabase(URI url, Properties settings) throws Exception {
    pool = new HikariDataSource();
    pool.setJdbcUrl("jdbc:postgresql://" + url.getHost() + ":" + url.getPort() + url.getPath());
    pool.setUsername(url.getUserInfo().split(":")[0]);
    pool.setPassword(url.getUserInfo().split(":")[1]);
    // Quartz's advice is a connection for every thread, and a few more.
    pool.setMaximumPoolSize(THREADS + 3);
    byte[] schema = ClassLoader.getSystemResourceAsStream("org/quartz/impl/jdbcjobstore/tables_postgres.sql").readAllBytes();
    try (Connection connection = pool.getConnection()) {
      connection.createStatement().execute(new String(schema).replaceAll("(?im)^drop table.*", ""));
      // Quartz makes these on first use, when its threads would race to.
      connection.createStatement().execute(
          "INSERT INTO qrtz_locks VALUES ('QuartzScheduler', 'TRIGGER_ACCESS'), ('QuartzScheduler', 'STATE_ACCESS')");
    }
    settings.put("org.quartz.dataSource.bench.connectionProvider.class", Pool.class.getName());
    settings.put("org.quartz.jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX");
    settings.put("org.quartz.jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate");
    settings.put("org.quartz.jobStore.dataSource", "bench");
    settings.put("org.quartz.jobStore.isClustered", "true");
    settings.put("org.quartz.jobStore.acquireTriggersWithinLock", "true");
  }

  /** The schedules of a `Load` in harness/fires.ts. */
  static void add(Scheduler scheduler, int first, int count, long start, int seconds) throws SchedulerException {
    SimpleScheduleBuilder repeat =
        seconds > 0 ? SimpleScheduleBuilder.repeatSecondlyForTotalCount(seconds) : SimpleScheduleBuilder.repeatHourlyForever();
    Map<JobDetail, Set<? extends Trigger>> jobs = new HashMap<>();
    for (int i = 0; i < count; i++) {
      String name = String.valueOf(first + i);
      Date due = new Date(start + (seconds > 0 ? i * 1000L / count : 0));
      Trigger trigger = TriggerBuilder.newTrigger().withIdentity(name).startAt(due).withSchedule(repeat).build();
      jobs.put(JobBuilder.newJob(Probe.class).withIdentity(name).storeDurably().build(), Set.of(trigger));
    }
    scheduler.scheduleJobs(jobs, false);
  }

  static boolean isSettled(Scheduler scheduler) throws Exception {
    if (pool == null) return scheduler.getCurrentlyExecutingJobs().isEmpty();
    try (Connection connection = pool.getConnection()) {
      return !connection.createStatement().executeQuery("SELECT 1 FROM qrtz_fired_triggers WHERE state = 'EXECUTING'").next();
    }
  }

  public static void main(String[] args) throws Exception {
    fires = new FileOutputStream(System.getenv("BENCH_FIRES"), true);
    Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(QuartzPeer::flush, 50, 50, TimeUnit.MILLISECONDS);
    Properties settings = new Properties();
    settings.put("org.quartz.scheduler.instanceId", "bench");
    settings.put("org.quartz.threadPool.threadCount", String.valueOf(THREADS));
    settings.put("org.quartz.scheduler.batchTriggerAcquisitionMaxCount", String.valueOf(THREADS));
    // So that the end of a long burst is fired like the rest, and not treated as misfired.
    settings.put("org.quartz.jobStore.misfireThreshold", "3600000");
    String store = System.getenv("BENCH_STORE");
    if (!store.equals("memory:")) useDatabase(URI.create(store), settings);
    Scheduler scheduler = new StdSchedulerFactory(settings).getScheduler();
    scheduler.start();

    System.out.println("ready");
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    try {
      for (String line; (line = input.readLine()) != null; ) {
        String[] words = line.split(" ");
        if (words[0].equals("add")) {
          add(scheduler, Integer.parseInt(words[1]), Integer.parseInt(words[2]), Long.parseLong(words[3]), Integer.parseInt(words[4]));
          System.out.println("= done");
        } else {
          System.out.println("= " + isSettled(scheduler));
        }
      }
    } catch (Exception error) {
      error.printStackTrace();
    }
    // Quartz's threads would keep the process alive.
    System.exit(1);
  }
}
