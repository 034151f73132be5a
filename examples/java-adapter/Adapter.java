import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;

/** Serves existing Java jobs to Carillon's httpTask, each at POST /jobs/NAME. POST /stop/NAME interrupts one. */
public final class Adapter {
  /** Takes the run's data as JSON text, and returns its result as JSON text. */
  public interface Job {
    String run(String data, Instant scheduledAt) throws Exception;
  }

  /** Fails the attempt with an answer in JSON, where any other exception gives its text. */
  public static final class Failure extends Exception {
    public Failure(String json) {
      super(json, null, false, false);
    }
  }

  private record Answer(int status, String body, boolean isJson) {
    Answer(int status, String body) {
      this(status, body, status == 200);
    }
  }

  private static final int SUCCESSES_REMEMBERED = 10_000;
  private static final int CHARACTERS_REMEMBERED = 16 * 1024 * 1024;
  private static final int LONGEST_DATA = 1024 * 1024;

  private final Map<String, Job> jobs;
  private final byte[] authorization;
  private final Map<String, CompletableFuture<Answer>> runs = new ConcurrentHashMap<>();
  private final Map<String, Thread> threads = new ConcurrentHashMap<>();
  /** The length of each remembered answer, oldest first. */
  private final Map<String, Integer> successes = new LinkedHashMap<>();

  private long remembered;

  public Adapter(Map<String, Job> jobs, String token) {
    if (token == null || token.length() < 16) {
      throw new IllegalArgumentException("The token must have at least 16 characters");
    }
    this.jobs = jobs;
    this.authorization = ("Bearer " + token).getBytes(UTF_8);
  }

  /** Listens on loopback, for an executor on the same host. */
  public HttpServer listen(int port) throws IOException {
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);
    server.setExecutor(Executors.newCachedThreadPool());
    server.createContext("/jobs/", this::handle);
    server.createContext("/stop/", this::handle);
    server.start();
    return server;
  }

  private void handle(HttpExchange exchange) throws IOException {
    try (exchange) {
      Answer answer = answer(exchange);
      byte[] body = answer.body().getBytes(UTF_8);
      String type = answer.isJson() ? "application/json" : "text/plain";
      exchange.getResponseHeaders().set("Content-Type", type + "; charset=utf-8");
      exchange.sendResponseHeaders(answer.status(), body.length);
      exchange.getResponseBody().write(body);
    }
  }

  private Answer answer(HttpExchange exchange) throws IOException {
    var headers = exchange.getRequestHeaders();
    byte[] given = String.valueOf(headers.getFirst("Authorization")).getBytes(UTF_8);
    if (!MessageDigest.isEqual(authorization, given)) return new Answer(401, "The token is wrong");
    String name = exchange.getRequestURI().getPath().substring("/jobs/".length());
    Job job = jobs.get(name);
    if (job == null) return new Answer(404, "There is no job named " + name);
    String runId = headers.getFirst("Idempotency-Key");
    if (runId == null || !exchange.getRequestMethod().equals("POST")) {
      return new Answer(400, "Expected a POST with an Idempotency-Key");
    }
    byte[] data = exchange.getRequestBody().readNBytes(LONGEST_DATA + 1);
    if (data.length > LONGEST_DATA) return new Answer(413, "The data is too large");

    String key = name + " " + runId + " " + headers.getFirst("Carillon-Part");
    if (exchange.getRequestURI().getPath().startsWith("/stop/")) {
      // Inside the map's lock, so that a thread that has gone on to other work is never interrupted.
      threads.computeIfPresent(
          key,
          (same, thread) -> {
            thread.interrupt();
            return thread;
          });
      return new Answer(200, "null");
    }

    // A retry whose first request is still at work, or whose answer was lost, gets that request's answer.
    var own = new CompletableFuture<Answer>();
    var earlier = runs.putIfAbsent(key, own);
    if (earlier != null) return earlier.join();
    threads.put(key, Thread.currentThread());
    try {
      String result = job.run(new String(data, UTF_8), Instant.parse(headers.getFirst("Carillon-Scheduled-At")));
      own.complete(new Answer(200, String.valueOf(result)));
      remember(key, own.join().body().length());
    } catch (Throwable failure) {
      runs.remove(key);
      boolean isJson = failure instanceof Failure;
      own.complete(new Answer(500, isJson ? failure.getMessage() : failure.toString(), isJson));
    } finally {
      threads.remove(key, Thread.currentThread());
      // An interrupt that the job did not consume would close the connection before the answer is written.
      Thread.interrupted();
    }
    return own.join();
  }

  private synchronized void remember(String key, int length) {
    successes.put(key, length);
    remembered += length;
    var oldest = successes.entrySet().iterator();
    while (successes.size() > SUCCESSES_REMEMBERED || remembered > CHARACTERS_REMEMBERED) {
      var entry = oldest.next();
      remembered -= entry.getValue();
      runs.remove(entry.getKey());
      oldest.remove();
    }
  }

  public static void main(String[] args) throws IOException {
    var settlements = new AtomicInteger();
    Job settle =
        (data, scheduledAt) -> {
          if (data.equals("{}")) throw new IllegalStateException("Nothing to settle");
          return "{\"settlement\":" + settlements.incrementAndGet() + ",\"of\":" + data + "}";
        };
    Job pause =
        (data, scheduledAt) -> {
          Thread.sleep(Long.parseLong(data));
          return "null";
        };
    var adapter = new Adapter(Map.of("settle", settle, "pause", pause), System.getenv("ADAPTER_TOKEN"));
    HttpServer server = adapter.listen(args.length > 0 ? Integer.parseInt(args[0]) : 8080);
    System.out.println("Listening on port " + server.getAddress().getPort());
  }
}
