package com.example;

import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import org.quartz.*;
import org.slf4j.LoggerFactory;

/** Jobs as applications write them for Quartz. None knows of the adapter. */
public class Jobs {
  public static class Describe implements Job {
    private int limit;

    public void setLimit(int limit) {
      this.limit = limit;
    }

    public void execute(JobExecutionContext context) {
      List<Date> times = Arrays.asList(context.getPreviousFireTime(), context.getScheduledFireTime(), context.getNextFireTime());
      String cron = ((CronTrigger) context.getTrigger()).getCronExpression();
      context.setResult(List.of(context.getJobDetail().getKey().toString(), context.getTrigger().getKey().getName(), cron,
          times, limit, context.getMergedJobDataMap().getLong("size"), context.getMergedJobDataMap().get("mailer").getClass().getSimpleName()));
    }
  }

  public enum Phase { EARLY, LATE }

  @PersistJobDataAfterExecution
  public static class Remember implements Job {
    static final Map<String, Object> VALUES = Map.of("small", 5L, "large", Long.MAX_VALUE, "ratio", 2.0, "when", new Date(1500),
        "price", new BigDecimal("0.10"), "phase", Phase.LATE, "day", LocalDate.of(2030, 1, 2), "ids", List.of(1, Map.of("a", "结算")),
        "seen", Set.of("x"), "letter", 'c');

    public void execute(JobExecutionContext context) throws JobExecutionException {
      JobDataMap data = context.getJobDetail().getJobDataMap();
      if (data.remove("first") != null) {
        data.putAll(VALUES);
        throw new JobExecutionException("The first run fails");
      }
      Map<String, Object> expected = new HashMap<>(VALUES);
      expected.put("note", data.get("note"));
      if (!expected.equals(data.getWrappedMap())) throw new IllegalStateException("Got " + data.getWrappedMap());
      context.setResult(data.get("note"));
    }
  }

  @PersistJobDataAfterExecution
  @DisallowConcurrentExecution
  public static class Count implements Job {
    public void execute(JobExecutionContext context) throws JobExecutionException {
      JobDataMap data = context.getJobDetail().getJobDataMap();
      data.put("count", data.getInt("count") + 1);
      context.setResult(data.get("count"));
      // The first run lasts until the second has reached the adapter, and waits for its turn.
      while (data.getInt("count") == 1 && Thread.getAllStackTraces().keySet().stream()
          .noneMatch(each -> each.getName().startsWith("carillon-") && each.getState() == Thread.State.WAITING)) Thread.yield();
    }
  }

  public static class Fail implements Job {
    public void execute(JobExecutionContext context) throws JobExecutionException {
      System.out.println("plain 结算 100%s");
      LoggerFactory.getLogger("books").info("through SLF4J");
      java.util.logging.Logger.getLogger("books").warning("through the JDK");
      if (context.getRefireCount() == 0) throw new JobExecutionException(true);
      throw new IllegalStateException("The ledger is locked", new java.io.IOException("disk full"));
    }
  }

  public static class Wait implements InterruptableJob {
    static final CountDownLatch STARTED = new CountDownLatch(1);
    private final CountDownLatch stop = new CountDownLatch(1);

    public void execute(JobExecutionContext context) throws JobExecutionException {
      STARTED.countDown();
      try {
        stop.await();
        System.out.println("Told to stop");
      } catch (InterruptedException failure) {
        throw new JobExecutionException(failure);
      }
    }

    public void interrupt() {
      stop.countDown();
    }
  }

  public static void awaitWait() throws InterruptedException {
    Wait.STARTED.await();
  }

  public static class Reschedule implements Job {
    public void execute(JobExecutionContext context) throws JobExecutionException {
      try {
        context.getScheduler().triggerJob(context.getJobDetail().getKey());
      } catch (SchedulerException failure) {
        throw new JobExecutionException(failure);
      }
    }
  }

  public static class Mailer {
    public String send(String list, int copies) {
      return list + " x" + (copies + 1);
    }
  }
}
