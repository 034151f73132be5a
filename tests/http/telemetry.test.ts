import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { describe, expect, onTestFinished, test } from "vitest";
import { startExecutor, task } from "../../src/index.js";
import { recordingLogger, serve } from "./kit.js";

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
