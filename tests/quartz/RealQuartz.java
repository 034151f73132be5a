import static org.quartz.CalendarIntervalScheduleBuilder.calendarIntervalSchedule;
import static org.quartz.CronScheduleBuilder.cronSchedule;
import static org.quartz.DailyTimeIntervalScheduleBuilder.dailyTimeIntervalSchedule;
import static org.quartz.SimpleScheduleBuilder.simpleSchedule;

import java.io.Serializable;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.time.Instant;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.quartz.*;
import org.quartz.Calendar;
import org.quartz.DateBuilder.IntervalUnit;
import org.quartz.impl.calendar.*;
import org.quartz.impl.jdbcjobstore.JobStoreTX;
import org.quartz.impl.matchers.GroupMatcher;
import org.quartz.simpl.ThreadContextClassLoadHelper;
import org.quartz.spi.OperableTrigger;
import org.quartz.utils.ConnectionProvider;
import org.quartz.utils.DBConnectionManager;

/**
 * `fill URL SEED COUNT` has Quartz's own job store fill a database, with COUNT random triggers besides the chosen ones.
 * That and `list URL` then print a line of JSON for each trigger, with the fires that Quartz would make.
 * `check FILE` prints whether Quartz takes each line of the file for a cron expression.
 */
public class RealQuartz {
  static final String PREFIX = "JOBS_";
  static final Date START = date("2030-01-07T00:00:00Z");
  static final Date HORIZON = date("2031-01-09T00:00:00Z");
  static final int MOST_FIRES = 20_000;
  static JobStoreTX store;

  public static class Report implements Job {
    public void execute(JobExecutionContext context) {}
  }

  @DisallowConcurrentExecution
  @PersistJobDataAfterExecution
  public static class Settle extends Report {}

  static class ExecutorBean implements Serializable {
    String executorName = "账单", discoveryAddress = "zk.example:2181";
  }

  static class Cargo implements Serializable {
    int size = 3;
    Cargo next;
  }

  static class OwnCalendar extends BaseCalendar {}

  static Date date(String text) {
    return Date.from(Instant.parse(text));
  }

  static TimeZone zone(String id) {
    return TimeZone.getTimeZone(id);
  }

  static void open(String scheduler, String url, boolean useProperties) throws Exception {
    store = new JobStoreTX();
    store.setDataSource("source");
    store.setTablePrefix(PREFIX);
    store.setInstanceName(scheduler);
    store.setUseProperties(String.valueOf(useProperties));
    if (url.contains("postgresql")) store.setDriverDelegateClass("org.quartz.impl.jdbcjobstore.PostgreSQLDelegate");
    store.initialize(new ThreadContextClassLoadHelper(), null);
  }

  static void job(String group, String name, Class<? extends Job> type, Map<String, ?> data) throws Exception {
    JobBuilder job = JobBuilder.newJob(type).withIdentity(name, group).usingJobData(new JobDataMap(data));
    store.storeJob(job.requestRecovery(type == Settle.class).storeDurably().build(), false);
  }

  static TriggerBuilder<?> trigger(String name, ScheduleBuilder<?> schedule) {
    return TriggerBuilder.newTrigger().withIdentity(name).forJob("report").startAt(START).withSchedule(schedule);
  }

  static Calendar calendarOf(Trigger trigger) throws Exception {
    return trigger.getCalendarName() == null ? null : store.retrieveCalendar(trigger.getCalendarName());
  }

  static void add(TriggerBuilder<?> builder, int timesFired) throws Exception {
    OperableTrigger trigger = (OperableTrigger) builder.build();
    Calendar calendar = calendarOf(trigger);
    if (trigger.computeFirstFireTime(calendar) == null) return;
    for (int i = 0; i < timesFired; i++) trigger.triggered(calendar);
    store.storeTrigger(trigger, false);
  }

  static void add(TriggerBuilder<?> builder) throws Exception {
    add(builder, 0);
  }

  static List<String> calendars() throws Exception {
    HolidayCalendar holidays = new HolidayCalendar();
    for (String day : List.of("01-08", "01-10", "07-01")) holidays.addExcludedDate(date("2030-" + day + "T12:00:00Z"));
    AnnualCalendar annual = new AnnualCalendar();
    annual.setDayExcluded(new GregorianCalendar(2001, 0, 9), true);
    annual.setDayExcluded(new GregorianCalendar(2004, 1, 29), true);
    MonthlyCalendar monthly = new MonthlyCalendar();
    for (int day : new int[] {1, 15, 31}) monthly.setDayExcluded(day, true);
    DailyCalendar office = new DailyCalendar("09:00", "17:30");
    office.setInvertTimeRange(true);
    WeeklyCalendar tokyo = new WeeklyCalendar();
    tokyo.setTimeZone(zone("Asia/Tokyo"));
    Map<String, Calendar> all = new TreeMap<>(Map.of(
        "holidays", holidays, "annual", annual, "monthly", monthly, "weekends", new WeeklyCalendar(),
        "lunch", new DailyCalendar("12:00", "13:00:00:500"), "office", office,
        "nights", new CronCalendar("* * 0-7 ? * *"), "chain", new WeeklyCalendar(holidays),
        "tokyo", tokyo));
    for (var each : all.entrySet()) store.storeCalendar(each.getKey(), each.getValue(), false, false);
    return new ArrayList<>(all.keySet());
  }

  static void chosen() throws Exception {
    Cargo loop = new Cargo();
    loop.next = loop;
    Map<String, Object> data = new HashMap<>(Map.of(
        "text", "结算 😀\0", "int", 7, "long", 1234567890123456789L, "float", 0.1f, "flag", true,
        "list", new ArrayList<>(List.of("a", 2L, Arrays.asList('c'), new int[] {4})), "when", START,
        "price", new BigDecimal("-0.050"), "unit", IntervalUnit.DAY, "cargo", new Cargo()));
    data.putAll(Map.of("loop", loop, "locale", Locale.FRANCE, "maps", List.of(Map.of("a", 1), new TreeMap<>(Map.of(2, 3)),
        new ConcurrentHashMap<>(Map.of("c", new TreeSet<>(Set.of("d")))), Collections.unmodifiableMap(new Hashtable<>()))));
    job("DEFAULT", "report", Report.class, Map.of());
    job("billing", "settle", Settle.class, data);
    job("billing", "remote", Report.class, Map.of("executorBean", new ExecutorBean(), "region", "east"));

    add(trigger("it's \\ 结算", cronSchedule("0 15 10 ? * 6#3").inTimeZone(zone("PST")).withMisfireHandlingInstructionDoNothing())
        .forJob("settle", "billing").withPriority(9).usingJobData("part", 2));
    add(trigger("paused", cronSchedule("0 0 12 * * ?").inTimeZone(zone("GMT+8"))).forJob("remote", "billing"));
    store.pauseTrigger(new TriggerKey("paused"));
    add(trigger("gap", cronSchedule("0 30 2 * * ?")));
    add(trigger("names", cronSchedule("0 0 9 1 jan/3 ?")));
    add(trigger("once", simpleSchedule().withMisfireHandlingInstructionFireNow()).startAt(date("2030-05-01T00:00:00.250Z")));
    add(trigger("repeats", simpleSchedule().withIntervalInHours(1).withRepeatCount(20)
        .withMisfireHandlingInstructionNextWithRemainingCount()), 5);
    add(trigger("done", simpleSchedule()), 1);
    add(trigger("month-end", calendarIntervalSchedule().withIntervalInMonths(1)).startAt(date("2030-01-31T09:00:00Z")));
    add(trigger("weeks", calendarIntervalSchedule().withIntervalInWeeks(2).inTimeZone(zone("Asia/Shanghai"))));
    add(trigger("window", dailyTimeIntervalSchedule().onMondayThroughFriday().withIntervalInMinutes(45).withRepeatCount(30)
        .startingDailyAt(new TimeOfDay(9, 0)).endingDailyAt(new TimeOfDay(17, 0))), 4);
    store.storeCalendar("own", new OwnCalendar(), false, false);
    OperableTrigger own = (OperableTrigger) trigger("own-calendar", cronSchedule("0 0 9 * * ?")).modifiedByCalendar("own").build();
    own.computeFirstFireTime(null);
    store.storeTrigger(own, false);
  }

  @SafeVarargs
  static <T> T any(Random random, T... choices) {
    return choices[random.nextInt(choices.length)];
  }

  static ScheduleBuilder<?> randomSchedule(Random r) {
    TimeZone zone = zone(any(r, "Europe/Berlin", "Europe/Berlin", "America/New_York", "America/Havana", "Australia/Lord_Howe", "UTC"));
    switch (r.nextInt(4)) {
      case 0:
        String days = any(r, "* * ?", "* * ?", "? * MON-FRI", "L * ?", "31W * ?", "15W * ?", "? * SUN/2", "? * MONDAY-FRIDAY", "1/3 * ?");
        return cronSchedule("0 " + any(r, "0", "30", "15,45") + " " + any(r, "0", "1", "2", "9", "0/4", "1-3", "*") + " " + days)
            .inTimeZone(zone);
      case 1:
        return simpleSchedule().withIntervalInMinutes(any(r, 60, 97, 720)).withRepeatCount(any(r, -1, -1, 300));
      case 2:
        IntervalUnit unit = any(r, IntervalUnit.HOUR, IntervalUnit.DAY, IntervalUnit.DAY, IntervalUnit.WEEK, IntervalUnit.MONTH);
        return calendarIntervalSchedule().withInterval(1 + r.nextInt(3), unit).inTimeZone(zone)
            .preserveHourOfDayAcrossDaylightSavings(r.nextBoolean()).skipDayIfHourDoesNotExist(r.nextBoolean());
      default:
        return dailyTimeIntervalSchedule().withIntervalInMinutes(any(r, 60, 150, 420))
            .onDaysOfTheWeek(any(r, Set.of(1, 2, 3, 4, 5, 6, 7), Set.of(1, 4), Set.of(2, 3, 4, 5, 6)))
            .startingDailyAt(new TimeOfDay(any(r, 0, 2, 9), any(r, 0, 30))).endingDailyAt(new TimeOfDay(any(r, 12, 17, 23), 0));
    }
  }

  static void fill(Connection connection, String url, Random random, int count) throws Exception {
    String script = "org/quartz/impl/jdbcjobstore/tables_" + (url.contains("postgresql") ? "postgres" : "mysql_innodb") + ".sql";
    String sql = new String(ClassLoader.getSystemResourceAsStream(script).readAllBytes()).replaceAll("(?m)^(#|--).*", "");
    if (!url.contains("postgresql")) sql = "ALTER DATABASE CHARACTER SET utf8mb4;" + sql;
    for (String statement : sql.replace("QRTZ_", PREFIX).split(";")) {
      if (!statement.isBlank()) connection.createStatement().execute(statement);
    }
    open("other", url, true);
    job("DEFAULT", "plain", Report.class, Map.of("a key", "é=结算\n"));

    open("Main Scheduler", url, false);
    chosen();
    List<String> calendars = calendars();
    for (String name : calendars) add(trigger("with-" + name, cronSchedule("0 0 0/3 * * ?")).modifiedByCalendar(name));
    for (int i = 0; i < count; i++) {
      long start = START.getTime() + random.nextInt(30) * 86_400_000L + any(random, 0, 1, 3, 13, 14, 31) * 1_800_000L;
      TriggerBuilder<?> trigger = trigger("random-" + i, randomSchedule(random)).startAt(new Date(start));
      // Without an end, Quartz searches a hundred years, slowly, for a fire that the calendar lets through.
      int extras = random.nextInt(4);
      if (extras >= 2) trigger.endAt(new Date(start + (5 + random.nextInt(400)) * 86_400_000L));
      if (extras == 3) trigger.modifiedByCalendar(calendars.get(random.nextInt(calendars.size())));
      add(trigger);
    }
  }

  static void list() throws Exception {
    for (TriggerKey key : store.getTriggerKeys(GroupMatcher.anyTriggerGroup())) {
      if (key.getName().equals("own-calendar")) continue;
      OperableTrigger trigger = store.retrieveTrigger(key);
      Calendar calendar = calendarOf(trigger);
      List<Long> fires = new ArrayList<>();
      for (Date next; (next = trigger.getNextFireTime()) != null && fires.size() < MOST_FIRES; trigger.triggered(calendar)) {
        if (fires.size() >= 50 && next.after(HORIZON)) break;
        fires.add(next.getTime());
      }
      System.out.printf("{\"name\":\"%s\",\"state\":\"%s\",\"fires\":%s}%n",
          key.getName().replace("\\", "\\\\"), store.getTriggerState(key), fires);
    }
  }

  public static void main(String[] args) throws Exception {
    if (args[0].equals("check")) {
      for (String line : Files.readAllLines(Path.of(args[1]))) System.out.println(CronExpression.isValidExpression(line));
      return;
    }
    TimeZone.setDefault(zone("Europe/Berlin"));
    Connection connection = DriverManager.getConnection(args[1]);
    Connection unclosable = (Connection) Proxy.newProxyInstance(RealQuartz.class.getClassLoader(), new Class<?>[] {Connection.class},
        (proxy, method, values) -> method.getName().equals("close") ? null : method.invoke(connection, values));
    DBConnectionManager.getInstance().addConnectionProvider("source", new ConnectionProvider() {
      public Connection getConnection() {
        return unclosable;
      }

      public void initialize() {}

      public void shutdown() {}
    });
    if (args[0].equals("fill")) fill(connection, args[1], new Random(Long.parseLong(args[2])), Integer.parseInt(args[3]));
    else open("Main Scheduler", args[1], false);
    list();
  }
}
