import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.text.ParseException;
import java.util.Date;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TimeZone;
import java.util.concurrent.locks.ReentrantLock;
import org.quartz.CronExpression;
import org.quartz.DisallowConcurrentExecution;
import org.quartz.InterruptableJob;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobDataMap;
import org.quartz.JobDetail;
import org.quartz.JobExecutionException;
import org.quartz.Scheduler;
import org.quartz.TriggerKey;
import org.quartz.UnableToInterruptJobException;
import org.quartz.impl.JobExecutionContextImpl;
import org.quartz.impl.triggers.CronTriggerImpl;
import org.quartz.impl.triggers.SimpleTriggerImpl;
import org.quartz.spi.OperableTrigger;
import org.quartz.spi.TriggerFiredBundle;
import org.quartz.utils.ClassUtils;

/** One attempt of a Quartz job, on a thread of its own, with what Quartz would give it. */
final class QuartzRun {
  /** What quartzTask sends. Times are milliseconds since 1970. */
  static final class Request {
    String className, method, bean, group, job, trigger, runId, cron, timeZone;
    JsonObject data;
    /** By their keys in the data map: the classes of values, and the names of beans. */
    Map<String, String> types, beans;
    int attempt;
    Long scheduledAt, previousAt, nextAt;
  }

  /** Lets the runs of a job that disallows concurrency take turns, even if Carillon lets them overlap. */
  static final class Turns {
    private final ReentrantLock lock = new ReentrantLock(true);
    /** The changes that a waiting run has missed, as its state was read before they were saved. */
    private final Map<String, Object> missed = new HashMap<>();
  }

  private static final Object REMOVED = new Object();
  /** A little more than Carillon keeps, so that it marks the result as cut. */
  private static final int LONGEST_RESULT = 70_000;

  private final QuartzAdapter adapter;
  private final Request request;
  private final JobLog log = new JobLog();
  private final JsonObject answer = new JsonObject();
  private volatile Job job;
  private volatile boolean stopped;

  QuartzRun(QuartzAdapter adapter, Request request) {
    this.adapter = adapter;
    this.request = request;
  }

  /** Returns when the job has ended. An interrupt of the calling thread asks the job to stop. */
  JsonObject await() {
    var worker = new Thread(() -> log.capture(this::attempt), "carillon-" + request.job);
    worker.setContextClassLoader(adapter.loader);
    worker.start();
    while (worker.isAlive()) {
      try {
        worker.join();
      } catch (InterruptedException stop) {
        stop(worker);
      }
    }
    answer.add("log", log.toJson());
    return answer;
  }

  private void stop(Thread worker) {
    stopped = true;
    try {
      if (job instanceof InterruptableJob interruptable) {
        interruptable.interrupt();
        return;
      }
    } catch (UnableToInterruptJobException | RuntimeException failure) {
      log.add("warn", "The job could not interrupt itself, so its thread is interrupted: " + failure);
    }
    worker.interrupt();
  }

  private void attempt() {
    try {
      Class<?> type = request.method == null ? adapter.ownClass(request.className) : MethodJob.class;
      if (!Job.class.isAssignableFrom(type)) throw new ClassNotFoundException(type.getName() + " is not an org.quartz.Job");
      var builder = JobBuilder.newJob(type.asSubclass(Job.class)).withIdentity(request.job, request.group);
      JobDetail detail = builder.usingJobData(readData()).build();
      // JobDetail has a method for this, which Quartz 2.5 has renamed.
      boolean takesTurns = ClassUtils.isAnnotationPresent(type, DisallowConcurrentExecution.class);
      if (takesTurns) executeInTurn(detail, adapter.turnsOf(detail.getKey()));
      else execute(detail, new HashMap<>());
    } catch (Throwable failure) {
      fail(failure, failure instanceof ClassNotFoundException || failure instanceof NoSuchMethodException);
    }
  }

  private JobDataMap readData() throws ClassNotFoundException {
    var data = new JobDataMap();
    for (var entry : request.data.entrySet()) {
      String type = request.types.get(entry.getKey());
      data.put(entry.getKey(), JobValues.read(entry.getValue(), type == null ? null : adapter.valueClass(type)));
    }
    request.beans.forEach((key, name) -> data.put(key, adapter.beans.apply(name)));
    return data;
  }

  private void executeInTurn(JobDetail detail, Turns turns) throws Exception {
    if (!turns.lock.hasQueuedThreads() && turns.lock.tryLock()) turns.missed.clear();
    else {
      log.add("warn", "Waiting for an earlier run, as the class disallows concurrency; give the job overlap: wait");
      turns.lock.lockInterruptibly();
    }
    try {
      execute(detail, turns.missed);
    } finally {
      turns.lock.unlock();
    }
  }

  /** Applies `changes` to the job's data before it runs, and adds those that it makes. */
  private void execute(JobDetail detail, Map<String, Object> changes) throws Exception {
    JobDataMap data = detail.getJobDataMap();
    Map<String, JsonElement> before = detail.isPersistJobDataAfterExecution() ? snapshot(data) : null;
    for (var change : changes.entrySet()) {
      if (change.getValue() == REMOVED) data.remove(change.getKey());
      else data.put(change.getKey(), change.getValue());
    }
    var bundle = fired(detail);
    Job made = request.method == null ? adapter.jobFactory.newJob(bundle, adapter.scheduler) : new MethodJob(adapter, request);
    var context = new JobExecutionContextImpl(adapter.scheduler, bundle, made);
    job = made;
    if (stopped) throw new InterruptedException("It was stopped before it began");
    try {
      executeWithRefires(context);
      answer.add("result", resultOf(context.getResult()));
    } catch (Throwable failure) {
      fail(failure, false);
    }
    // As in Quartz, the data is saved whether or not the job failed.
    if (before != null) save(data, before, changes);
  }

  private void executeWithRefires(JobExecutionContextImpl context) throws JobExecutionException {
    for (; ; context.incrementRefireCount()) {
      try {
        job.execute(context);
        return;
      } catch (JobExecutionException failure) {
        if (!failure.refireImmediately() || stopped) throw failure;
        log.add("warn", "Running again at once, as the job asks: " + failure);
      }
    }
  }

  private static Date date(Long time) {
    return time == null ? null : new Date(time);
  }

  private OperableTrigger newTrigger() throws ParseException {
    if (request.cron == null || !CronExpression.isValidExpression(request.cron)) return new SimpleTriggerImpl();
    var trigger = new CronTriggerImpl();
    trigger.setTimeZone(TimeZone.getTimeZone(Objects.requireNonNullElse(request.timeZone, "UTC")));
    trigger.setCronExpression(request.cron);
    return trigger;
  }

  private TriggerFiredBundle fired(JobDetail detail) throws ParseException {
    Date scheduled = date(request.scheduledAt);
    OperableTrigger trigger = newTrigger();
    trigger.setKey(new TriggerKey(Objects.requireNonNullElse(request.trigger, request.runId)));
    trigger.setJobKey(detail.getKey());
    trigger.setFireInstanceId(request.runId);
    trigger.setStartTime(scheduled);
    trigger.setPreviousFireTime(scheduled);
    trigger.setNextFireTime(date(request.nextAt));
    // Carillon sends the job's data and the trigger's as one, so a job finds a key wherever it looks.
    trigger.getJobDataMap().putAll(detail.getJobDataMap());
    boolean recovering = request.attempt > 1;
    if (recovering) {
      trigger.getJobDataMap().put(Scheduler.FAILED_JOB_ORIGINAL_TRIGGER_NAME, trigger.getKey().getName());
      trigger.getJobDataMap().put(Scheduler.FAILED_JOB_ORIGINAL_TRIGGER_GROUP, trigger.getKey().getGroup());
    }
    return new TriggerFiredBundle(
        detail, trigger, null, recovering, new Date(), scheduled, date(request.previousAt), date(request.nextAt));
  }

  private Map<String, JsonElement> snapshot(JobDataMap data) {
    Map<String, JsonElement> values = new HashMap<>();
    for (String key : request.data.keySet()) {
      if (!request.beans.containsKey(key)) values.put(key, JobValues.write(data.get(key)));
    }
    return values;
  }

  /** Answers with only what has changed, so that later edits of the job's other data still count. */
  private void save(JobDataMap data, Map<String, JsonElement> before, Map<String, Object> changes) {
    var changed = new JsonObject();
    var types = new JsonObject();
    var removed = new JsonArray();
    Set<String> keys = new HashSet<>(before.keySet());
    keys.addAll(data.keySet());
    keys.removeAll(request.beans.keySet());
    for (String key : keys) {
      if (!data.containsKey(key)) {
        removed.add(key);
        changes.put(key, REMOVED);
        continue;
      }
      Object value = data.get(key);
      String type = JobValues.classOf(value);
      try {
        if (type != null) adapter.valueClass(type);
        JsonElement json = JobValues.write(value);
        if (json.equals(before.get(key)) && !changes.containsKey(key)) continue;
        changed.add(key, json);
        if (type != null) types.addProperty(key, type);
        changes.put(key, value);
      } catch (ClassNotFoundException | RuntimeException | StackOverflowError failure) {
        fail(new IllegalStateException("The job ran, but its data \"" + key + "\" cannot be saved", failure), true);
      }
    }
    var saved = new JsonObject();
    saved.add("data", changed);
    saved.add("types", types);
    saved.add("removed", removed);
    answer.add("saved", saved);
  }

  private static JsonElement resultOf(Object result) {
    String text;
    try {
      JsonElement json = JobValues.write(result);
      text = json.toString();
      if (text.length() <= LONGEST_RESULT) return json;
    } catch (RuntimeException | StackOverflowError notJson) {
      text = String.valueOf(result);
    }
    return new JsonPrimitive(shortened(text));
  }

  private static String shortened(String text) {
    return text.substring(0, Math.min(text.length(), LONGEST_RESULT));
  }

  private void fail(Throwable failure, boolean permanent) {
    // Carillon keeps only the start of an error's stack, and Java has the cause last.
    String stack = JobLog.stackOf(failure);
    stack.lines().forEach(line -> log.add("error", line));
    if (failure instanceof JobExecutionException asks && (asks.unscheduleFiringTrigger() || asks.unscheduleAllTriggers())) {
      log.add("warn", "The job asks to be unscheduled, which a task cannot do; pause it in Carillon");
      permanent = true;
    }
    if (answer.has("error")) return;
    var error = new JsonObject();
    error.addProperty("name", failure.getClass().getName());
    error.addProperty("message", shortened(Objects.requireNonNullElse(failure.getMessage(), failure.toString())));
    error.addProperty("stack", shortened(stack));
    error.addProperty("permanent", permanent);
    answer.add("error", error);
  }
}
