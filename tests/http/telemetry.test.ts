import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { describe, expect, onTestFinished, test } from "vitest";
import { startExecutor, task } from "../../src/index.js";
import { POOLS_NAMED } from "../../src/http/metrics.js";
import { startKit } from "../scheduler/kit.js";
import { ADMIN_TOKEN, recordingLogger, serve } from "./kit.js";

describe("metrics", () => {
  async function start(pool?: string) {
    const { s } = await startKit("memory:", { listen: "0", adminToken: ADMIN_TOKEN, pool, concurrency: 1 });
    const scrape = async () => {
      const response = await fetch(`${s.url}/metrics`, { headers: { authorization: `Bearer ${ADMIN_TOKEN}` } });
      expect(response.headers.get("content-type")).toContain("text/plain; version=0.0.4");
      return (await response.text()).split("\n");
    };
    return { s, scrape };
  }

  test("count outcomes, lateness and duration, and tell how the node stands", async () => {
    const { s, scrape } = await start();
    await s.runs.schedule("work", { data: { takes: "5s" } });
    await s.advance("2s");
    await s.runs.schedule("work", { data: { takes: "20s", fails: 1 } });
    await s.advance("4s");
    expect(await scrape()).toContain("carillon_open_runs 1");
    await s.advance("1m");
    const lines = await scrape();
    for (const line of [
      'carillon_runs_total{pool="default",outcome="succeeded"} 1',
      'carillon_runs_total{pool="default",outcome="failed"} 1',
      'carillon_runs_total{pool="default",outcome="lost"} 0',
      "# TYPE carillon_run_duration_seconds histogram",
      'carillon_run_duration_seconds_bucket{le="1",pool="default"} 0',
      'carillon_run_duration_seconds_bucket{le="5",pool="default"} 1',
      'carillon_run_duration_seconds_bucket{le="+Inf",pool="default"} 2',
      'carillon_run_duration_seconds_sum{pool="default"} 25',
      'carillon_run_lateness_seconds_bucket{le="2.5",pool="default"} 1',
      'carillon_run_lateness_seconds_sum{pool="default"} 3',
      'carillon_run_lateness_seconds_count{pool="default"} 2',
      'carillon_executors{pool="default",state="ready"} 1',
      "carillon_open_runs 0",
      "carillon_shards 120",
      "carillon_nodes 1",
      "carillon_ready 1",
      expect.stringMatching(/^process_resident_memory_bytes \d+/),
    ]) {
      expect(lines).toContainEqual(line);
    }
  });

  test("count each instant of a stretch that was missed", async () => {
    const { s, scrape } = await start();
    await s.jobs.put({ name: "work", triggers: [{ cron: "30 * * * *", misfire: "skip" }] });
    await s.jumpTo(new Date(+s.now() + 5 * 3_600_000));
    expect(await scrape()).toContain('carillon_missed_instants_total{pool="default"} 5');
  });

  test("name a bounded number of pools, and keep a name's text as text", async () => {
    const { s, scrape } = await start('a "b"\\');
    await scrape();
    const runs = Array.from({ length: POOLS_NAMED + 20 }, (_, i) => ({ executor: `p${i}` }));
    for (const run of await s.runs.schedule("work", runs)) await s.runs.cancel(run);
    await s.settle();
    const lines = await scrape();
    expect(lines.filter((line) => line.includes('outcome="cancelled"'))).toHaveLength(POOLS_NAMED + 1);
    expect(lines).toContain('carillon_runs_total{pool=" other",outcome="cancelled"} 21');
    expect(lines).toContain('carillon_executors{pool="a \\"b\\"\\\\",state="ready"} 1');
  });
});

describe("traces", () => {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  const tracer = trace.getTracer("application");

  async function start() {
    exporter.reset();
    const secret = "the-link-secret-0123456789";
    const server = await serve({ secret, tasks: undefined });
    const traced = task<any>("traced", async ({ data }) => {
      await Promise.resolve();
      tracer.startSpan("query").end();
      if (data.fail) throw new Error("broken");
    });
    const executor = await startExecutor({
      scheduler: server.url,
      secret,
      tasks: [traced],
      logger: recordingLogger().logger,
    });
    onTestFinished(() => executor.stop());
    return server;
  }

  const spanNamed = (name: string) => exporter.getFinishedSpans().find((span) => span.name === name)!;
  /** The names from a span up to the root of its trace. */
  function ancestry(name: string): string[] {
    const { parentSpanContext } = spanNamed(name);
    const parent = exporter.getFinishedSpans().find((span) => span.spanContext().spanId === parentSpanContext?.spanId);
    return [name, ...(parent ? ancestry(parent.name) : [])];
  }

  test("run from a fire, over the link, into the task, and record its failure", async () => {
    const { scheduler } = await start();
    await scheduler.jobs.put({ name: "nightly", task: "traced", data: { fail: true }, triggers: [{ at: new Date() }] });
    await expect.poll(() => spanNamed("run traced")).toBeDefined();
    expect(ancestry("query")).toEqual(["query", "run traced", "fire traced"]);
    const [run] = (await scheduler.runs.list()).items;
    const attributes = { "carillon.job.name": "nightly", "carillon.run.id": run.id };
    expect(spanNamed("fire traced")).toMatchObject({ kind: SpanKind.PRODUCER, attributes });
    expect(spanNamed("run traced")).toMatchObject({
      kind: SpanKind.CONSUMER,
      attributes,
      status: { code: SpanStatusCode.ERROR, message: "broken" },
    });
  });

  test.each(["scheduler", "admin"] as const)("continue the trace of whoever asks the %s for a run", async (side) => {
    const api = (await start())[side];
    await tracer.startActiveSpan("request", (span) => api.runs.schedule("traced").then(() => span.end()));
    await expect.poll(() => spanNamed("run traced")).toBeDefined();
    expect(ancestry("query")).toEqual(["query", "run traced", "fire traced", "request"]);
  });
});
