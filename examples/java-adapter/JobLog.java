import com.google.gson.JsonArray;
import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.Charset;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;

/** What one run's thread writes to the console or to java.util.logging. The console still gets all of it. */
public final class JobLog {
  private record Line(String level, String text) {
    /** Each line counts as this much more, which bounds their number too. */
    int size() {
      return text.length() + 64;
    }
  }

  /** Characters kept from the start of a log, and again from its end. Carillon keeps no more. */
  private static final int KEPT = 30_000;

  private static final int LONGEST_LINE = 8000;
  private static final ThreadLocal<JobLog> CURRENT = new ThreadLocal<>();
  private static boolean installed;

  private final List<Line> start = new ArrayList<>();
  private final Deque<Line> end = new ArrayDeque<>();
  private final List<Console> consoles = List.of(new Console("stdout", "info"), new Console("stderr", "warn"));
  private int startSize;
  private int endSize;
  private long dropped;

  /** Call it before your logging starts if that holds on to System.out, as Log4j's console appender does. */
  public static synchronized void install() {
    if (installed) return;
    installed = true;
    // This also makes the console's handler, which then keeps the plain stream, so that no record is taken twice.
    Logger.getLogger("").addHandler(new Records());
    System.setOut(copying(System.out, "stdout", 0));
    System.setErr(copying(System.err, "stderr", 1));
  }

  /** Adds to the log of the run on this thread, if there is one. The level is debug, info, warn or error. */
  public static void write(String level, String text) {
    JobLog log = CURRENT.get();
    if (log != null) log.add(level, text);
  }

  static String stackOf(Throwable failure) {
    var text = new StringWriter();
    failure.printStackTrace(new PrintWriter(text));
    return text.toString().strip();
  }

  void capture(Runnable work) {
    CURRENT.set(this);
    try {
      work.run();
    } finally {
      CURRENT.remove();
      consoles.forEach(Console::endLine);
    }
  }

  synchronized void add(String level, String text) {
    var line = new Line(level, text.length() > LONGEST_LINE ? text.substring(0, LONGEST_LINE) + "..." : text);
    if (end.isEmpty() && startSize + line.size() <= KEPT) {
      start.add(line);
      startSize += line.size();
      return;
    }
    end.add(line);
    for (endSize += line.size(); endSize > KEPT; dropped++) endSize -= end.remove().size();
  }

  /** A list of [level, text]. */
  synchronized JsonArray toJson() {
    List<Line> lines = new ArrayList<>(start);
    if (dropped > 0) lines.add(new Line("warn", "[" + dropped + " lines left out]"));
    lines.addAll(end);
    var all = new JsonArray();
    for (Line line : lines) {
      var pair = new JsonArray();
      pair.add(line.level());
      pair.add(line.text());
      all.add(pair);
    }
    return all;
  }

  private static Charset charsetOf(String stream) {
    String name = System.getProperty(stream + ".encoding", System.getProperty("sun." + stream + ".encoding"));
    return name == null ? Charset.defaultCharset() : Charset.forName(name);
  }

  private static PrintStream copying(PrintStream original, String stream, int index) {
    var both =
        new OutputStream() {
          @Override
          public void write(int b) {
            write(new byte[] {(byte) b}, 0, 1);
          }

          @Override
          public void write(byte[] bytes, int offset, int length) {
            original.write(bytes, offset, length);
            JobLog log = CURRENT.get();
            for (int i = 0; log != null && i < length; i++) log.consoles.get(index).take(bytes[offset + i]);
          }

          @Override
          public void flush() {
            original.flush();
          }
        };
    return new PrintStream(both, true, charsetOf(stream));
  }

  /** Joins one stream's bytes into lines. */
  private final class Console {
    private final ByteArrayOutputStream line = new ByteArrayOutputStream();
    private final Charset charset;
    private final String level;

    Console(String stream, String level) {
      this.charset = charsetOf(stream);
      this.level = level;
    }

    void take(byte b) {
      if (b == '\n') endLine();
      else if (line.size() <= 4 * LONGEST_LINE) line.write(b);
    }

    void endLine() {
      if (line.size() > 0) add(level, line.toString(charset).stripTrailing());
      line.reset();
    }
  }

  private static final class Records extends Handler {
    private final SimpleFormatter formatter = new SimpleFormatter();

    @Override
    public void publish(LogRecord record) {
      if (CURRENT.get() == null) return;
      int rank = record.getLevel().intValue();
      String level = rank < Level.INFO.intValue() ? "debug" : "info";
      if (rank >= Level.WARNING.intValue()) level = rank >= Level.SEVERE.intValue() ? "error" : "warn";
      String stack = record.getThrown() == null ? "" : "\n" + stackOf(record.getThrown());
      write(level, formatter.formatMessage(record) + stack);
    }

    @Override
    public void flush() {}

    @Override
    public void close() {}
  }
}
