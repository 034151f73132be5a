import { trace } from "@opentelemetry/api";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { type Middleware, PermanentError } from "../../src/executor/run.js";
import { collectTasks, isTask, task } from "../../src/executor/task.js";
import { LIMITS } from "../../src/model/limits.js";
import { runTask } from "../../src/testing/run-task.js";
import { setUp } from "./scripted-node.js";

const run = (handler, options = {}) => runTask(task("t", handler), options);
const fail = (thrown: unknown) => run(() => Promise.reject(thrown));

describe("defining", () => {
  test.each([
    [{ cron: "61 * * * *" }, /^Task "t": cron: /],
    [{ cron: "0 2 * * *", timezone: "UTC" }, 'did you mean "timeZone"'],
    [{ timeZone: "UTC" }, "needs exactly one of"],
    [{ every: "1s", triggers: [] }, "every: belongs inside one of the triggers"],
    [{ triggers: [{ every: 5 }] }, "triggers[0].every: needs a unit"],
    [{ schema: {} }, "must be a Standard Schema"],
    [{ executor: "other" }, 'unknown key "executor"'],
  ])("refuses %j", (options, message) => expect(() => task("t", options as {}, () => {})).toThrow(message));

  test("refuses a bad name, a missing handler and two tasks with one name", () => {
    expect(() => task("", () => {})).toThrow("name: must not be empty");
    expect(() => task("t", {} as never)).toThrow("must be a function");
    expect(() => collectTasks([task("t", () => {}), task("t", () => {})])).toThrow('Two tasks are named "t"');
    expect(() => collectTasks([() => {}])).toThrow("tasks[0]: is not a task");
  });

  test("only job and trigger keys declare a job", () => {
    expect(task("t", { schema: z.any(), isolate: false }, () => {}).job).toBeUndefined();
    const { job } = task("t", { every: "1m", priority: 9, data: { a: 1 }, group: "g" }, () => {});
    expect(job).toMatchObject({ group: "g", name: "t", data: { a: 1 } });
    expect(job!.triggers).toEqual([{ every: "1m", priority: 9 }]);
  });

  test("another copy of the package is recognised", async () => {
    vi.resetModules();
    const copy = { ...(await import("../../src/executor/task.js")), ...(await import("../../src/executor/run.js")) };
    expect(copy.PermanentError).not.toBe(PermanentError);
    expect(isTask(copy.task("t", () => {}))).toBe(true);
    expect(await fail(new copy.PermanentError("no"))).toMatchObject({ outcome: "failed", permanent: true });
  });
});

test("a task gets its run, and may destructure it", async () => {
  const given = { trigger: "x", attempt: 2, missed: 3, fence: 4, part: { index: 0, total: 2 }, upstream: { a: 1 } };
  const job = { group: "g", name: "j" };
  const outcome = await run(
    ({ log, progress, saveState, state, context, signal, ...rest }) => {
      log("seen", { state }, signal.aborted);
      log.error("in", context.place);
      progress(7, "far");
      saveState(state + 1);
      return rest;
    },
    { ...given, job, state: 1, context: { place: "here" }, scheduledAt: new Date(0) },
  );
  expect(outcome).toEqual({
    outcome: "succeeded",
    result: { ...given, job, task: "t", runId: expect.any(String), data: {}, scheduledAt: "1970-01-01T00:00:00.000Z" },
    log: [
      { level: "info", text: "seen { state: 1 } false" },
      { level: "error", text: "in here" },
    ],
    progress: { fraction: 1, message: "far" },
    state: 2,
    scheduled: [],
  });
  expect((await run(({ job }) => job === undefined)).result).toBe(true);
});

test("the schema's output reaches middleware and task, and bad data fails for good", async () => {
  const typed = task("t", { schema: z.object({ n: z.string().transform(Number) }) }, ({ data }) => data.n + 1);
  const tag =
    (name: string): Middleware =>
    async (run, next) => [name, run.data, await next()];
  const { result } = await runTask(typed, { data: { n: "1" }, middleware: [tag("outer"), tag("inner")] });
  expect(result).toEqual(["outer", { n: 1 }, ["inner", { n: 1 }, 2]]);
  const refused = await runTask(typed, { data: { n: 1 as never } });
  expect(refused).toMatchObject({ permanent: true, error: { message: expect.stringMatching(/^data\.n: /) } });
});

test("state survives a failure, and state that cannot be stored is refused", async () => {
  const outcome = await run(({ saveState }) => {
    saveState("kept");
    saveState("x".repeat(LIMITS.data));
  });
  expect(outcome).toMatchObject({ outcome: "failed", state: "kept" });
  expect(outcome.error!.message).toMatch(/^state: .*the limit is/);
});

describe("output", () => {
  const cyclic: any = {};
  cyclic.self = cyclic;
  const { proxy: revoked, revoke } = Proxy.revocable({}, {});
  revoke();
  const unreadable = Object.defineProperty(new Error(), "message", { enumerable: true, get: () => revoked["x"] });

  test.each([
    ["long", "x".repeat(1e6), '"xxx'],
    ["wide", ['"😀'.repeat(1e5)], '["\\"😀'],
    ["cyclic", cyclic, "contains itself"],
    ["bigint", { n: 1n }, "1n"],
    ["map", new Map([[1, 2]]), "Map(1)"],
    ["unreadable", { unreadable }, "cannot be shown"],
  ])("a %s result is cut and marked", async (_name, value, shown) => {
    const outcome = await run(() => value);
    expect(outcome).toMatchObject({ outcome: "succeeded", resultCut: true, result: expect.stringContaining(shown) });
    expect(Buffer.byteLength(JSON.stringify(outcome.result))).toBeLessThanOrEqual(LIMITS.result);
    expect(outcome.result).not.toMatch(/\p{Cs}|\uFFFD/u);
  });

  test("anything may be thrown", async () => {
    const thrown = [undefined, "text", { code: 7 }, Symbol("s"), Object.create(null), revoked, unreadable];
    const messages = await Promise.all(thrown.map(async (each) => (await fail(each)).error!.message));
    const unread = "The task threw a value that cannot be read";
    expect(messages).toEqual([
      "undefined",
      "text",
      "{ code: 7 }",
      "Symbol(s)",
      "[Object: null prototype] {}",
      unread,
      unread,
    ]);
  });

  test("a 100 KB error is cut and marked, and keeps its cause", async () => {
    const { error } = await fail(new Error("x".repeat(100_000), { cause: new Error("the root") }));
    expect(error!.message).toMatch(/^x+… \[cut\]$/);
    expect(error!.stack).toContain("Caused by: Error: the root");
    expect(Math.max(error!.message.length, error!.stack!.length)).toBe(LIMITS.error);
  });

  test.each([
    [30_000, 0],
    [3000, 20_000],
  ])("a log of %i lines with %i of padding keeps its start and end", async (count, padding) => {
    const { log } = await run(({ log }) => {
      for (let i = 0; i < count; i++) log(`${i} ${"x".repeat(padding)}`);
    });
    const texts = log.map(({ text }) => text);
    expect([parseInt(texts[0]), parseInt(texts.at(-1)!)]).toEqual([0, count - 1]);
    expect(texts).toContain(`[cut: ${count + 1 - texts.length} lines are left out here]`);
    expect(texts.length).toBeLessThanOrEqual(LIMITS.logLines);
    expect(texts.join("").length).toBeLessThanOrEqual(LIMITS.logText);
  });
});

test("with an SDK, each attempt is a span under the dispatch's trace", async () => {
  const span = { recordException: vi.fn(), setStatus: vi.fn(), end: vi.fn() };
  const startActiveSpan = vi.fn((_name, _options, _parent, work) => work(span));
  trace.setGlobalTracerProvider({ getTracer: () => ({ startActiveSpan }) as never });
  onTestFinished(() => trace.disable());
  const { node } = await setUp({ tasks: [task("t", () => Promise.reject(new Error("no")))] });
  node.run("t", 1, { trace: `00-${"a".repeat(32)}-${"b".repeat(16)}-01` });
  await node.result(1);
  const [name, , parent] = startActiveSpan.mock.calls[0];
  expect([name, trace.getSpanContext(parent)]).toMatchObject(["run t", { traceId: "a".repeat(32), traceFlags: 1 }]);
  expect(span.setStatus).toHaveBeenCalledWith({ code: 2, message: "no" });
  expect(span.end).toHaveBeenCalledOnce();
});
