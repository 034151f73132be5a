import { expect, it } from "vitest";
import { LIMITS, PermanentError, task } from "../../src/index.js";
import { describeEachStore } from "../support/stores.js";
import { at, historyOf, secondsOf, START, startKit, storyOf } from "./kit.js";

describeEachStore("overlap", (store) => {
  it.each([
    ["wait", [0, 15, 30], ["0 succeeded", "10 succeeded", "20 succeeded"]],
    ["skip", [0, 20], ["0 succeeded", "10 skipped", "20 succeeded"]],
    ["replace", [0, 10, 20], ["0 cancelled", "10 cancelled", "20 succeeded"]],
    ["allow", [0, 10, 20], ["0 succeeded", "10 succeeded", "20 succeeded"]],
  ] as const)("%s", async (overlap, expectedStarts, story) => {
    const { s, starts } = await startKit(store);
    await s.jobs.put({ name: "work", overlap, data: { takes: "15s" }, triggers: [{ every: "10s", repeat: 2 }] });
    await s.advance("1m");
    expect(starts()).toEqual(expectedStarts);
    expect(await storyOf(s, "work")).toEqual(story);
  });

  it("runs two triggers that are due together, and a manual run, one after the other", async () => {
    const { s, starts } = await startKit(store);
    await s.jobs.put({ name: "work", data: { takes: "5s" }, triggers: [{ at: at(1) }, { at: at(1) }] });
    await s.advance("2s");
    await s.jobs.run("work");
    await s.advance("1m");
    expect(starts()).toEqual([1, 6, 11]);
  });

  it("skips nothing for a backlog that built up while no run was under way", async () => {
    const { s } = await startKit(store);
    await s.jobs.put({ name: "work", overlap: "skip", triggers: [{ every: "10s" }] });
    await s.jumpTo(at(35));
    expect(await storyOf(s, "work")).toEqual(["0 succeeded", "10 succeeded", "20 succeeded", "30 succeeded"]);
  });

  it("keeps the place of a timed-out or replaced attempt until it has really ended", async () => {
    const { s, calls } = await startKit(store);
    const data = { takes: "25s", stubborn: true };
    const triggers = [{ every: "20s", repeat: 1 }];
    await s.jobs.put([
      { name: "timed", task: "work", timeout: "5s", data, triggers },
      { name: "replaced", task: "work", overlap: "replace", data, triggers },
    ]);
    await s.advance("22s");
    expect(await historyOf(s, "timed")).toMatchObject([{ state: "running", stopping: "timed-out" }]);
    expect(await historyOf(s, "replaced")).toMatchObject([{ state: "running", stopping: "cancelled" }]);
    await s.advance("1m");
    expect(calls.map((call) => call.at)).toEqual([0, 0, 25, 25]);
    expect(await storyOf(s, "timed")).toEqual(["0 timed-out", "20 timed-out"]);
    expect(await storyOf(s, "replaced")).toEqual(["0 cancelled", "20 succeeded"]);
  });
});

describeEachStore("runs", (store) => {
  it("retries with a backoff that doubles up to its cap, keeping the instant", async () => {
    const { s, calls, starts } = await startKit(store);
    const retry = { maxAttempts: 5, backoff: "10s", maxBackoff: "30s" };
    await s.jobs.put({ name: "work", retry, data: { fails: 9 }, triggers: [{ at: START }] });
    await s.advance("1h");
    const waits = starts()
      .slice(1)
      .map((start, i) => start - starts()[i]!);
    expect(waits).toEqual(
      [10, 20, 30, 30].map((full) => expect.toSatisfy((wait) => wait >= 0.7999 * full && wait <= 1.0001 * full)),
    );
    expect(calls.map((call) => [call.attempt, call.scheduled])).toEqual([1, 2, 3, 4, 5].map((n) => [n, 0]));
    const [run] = await historyOf(s, "work");
    expect(run).toMatchObject({ state: "failed", attempt: 5, error: { message: "attempt 5 failed" } });
    expect(run!.attempts.map((attempt) => attempt.error!.message)).toEqual(
      [1, 2, 3, 4, 5].map((n) => `attempt ${n} failed`),
    );
    const fences = run!.attempts.map((attempt) => attempt.fence);
    expect(fences).toEqual([...new Set(fences)].sort((a, b) => a - b));
  });

  it("stops retrying at a PermanentError", async () => {
    const hopeless = task("hopeless", () => Promise.reject(new PermanentError("no such account")));
    const { s } = await startKit(store, { tasks: [hopeless] });
    const { id } = await s.runs.schedule(hopeless, { retry: { maxAttempts: 5 } });
    await s.advance("1h");
    expect(await s.runs.get(id)).toMatchObject({ state: "failed", attempt: 1, error: { message: "no such account" } });
  });

  it("cancels a pending run, a running one and one between attempts, and leaves a finished one", async () => {
    const { s, starts } = await startKit(store);
    const retry = { maxAttempts: 3, backoff: "1m" };
    const runs = await s.runs.schedule("work", [
      { in: "1h" },
      { data: { takes: "1h" }, retry },
      { data: { fails: 1 }, retry },
      {},
    ]);
    await s.advance("1s");
    const answers = await Promise.all(runs.map((run) => s.runs.cancel(run)));
    expect(answers.map((run) => run.stopping ?? run.state)).toEqual([
      "cancelled",
      "cancelled",
      "cancelled",
      "succeeded",
    ]);
    await s.advance("2h");
    const ended = await Promise.all(runs.map((run) => s.runs.get(run)));
    expect(ended.map((run) => [run!.state, run!.attempt])).toEqual([
      ["cancelled", 0],
      ["cancelled", 1],
      ["cancelled", 1],
      ["succeeded", 1],
    ]);
    expect(starts()).toEqual([0, 0, 0]);
  });

  it("retries a finished run as its next attempt, and refuses an unfinished one", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put({ name: "work", data: { fails: 1, takes: "1s", returns: "ok" }, triggers: [{ at: START }] });
    await s.settle();
    const [run] = await historyOf(s, "work");
    await expect(s.runs.retry(run!)).rejects.toMatchObject({ code: "conflict" });
    await s.advance("10s");
    expect(await s.runs.retry(run!)).toMatchObject({ state: "pending" });
    await s.advance("10s");
    expect(calls.map((call) => [call.at, call.scheduled, call.attempt])).toEqual([
      [0, 0, 1],
      [10, 0, 2],
    ]);
    const [again, ...others] = await historyOf(s, "work");
    expect([again!.attempts.map((attempt) => attempt.state), again!.result, again!.error, others]).toEqual([
      ["failed", "succeeded"],
      "ok",
      undefined,
      [],
    ]);
  });

  it("lets the running run of a deleted job finish, cancels its pending one and keeps the history", async () => {
    const { s } = await startKit(store);
    await s.jobs.put({ name: "work", data: { takes: "10s" }, triggers: [{ every: "1h" }] });
    await s.advance("1s");
    await s.jobs.run("work");
    await s.jobs.delete("work");
    await s.advance("2h");
    expect(await s.jobs.get("work")).toBeNull();
    expect(await storyOf(s, "work")).toEqual(["0 succeeded", "1 cancelled"]);
  });

  it("shows a live log and progress, and keeps each attempt's log", async () => {
    const chatty = task("chatty", async ({ log, progress, attempt }) => {
      log(`attempt ${attempt} \u0000 中文 🔔`);
      progress(0.5, "half");
      await s.sleep("10s");
      log.warn("done");
      if (attempt === 1) throw new Error("again");
    });
    const { s } = await startKit(store, { tasks: [chatty] });
    const run = await s.runs.schedule(chatty, { retry: { maxAttempts: 2, backoff: "0s" } });
    await expect
      .poll(() => s.runs.get(run))
      .toMatchObject({ state: "running", progress: { fraction: 0.5, message: "half" } });
    expect(await s.runs.logs(run)).toHaveLength(1);
    await s.advance("1m");
    expect(
      (await s.runs.logs(run)).map((line) => [line.attempt, secondsOf(line.at), line.level, line.message]),
    ).toEqual([
      [1, 0, "info", "attempt 1 \u0000 中文 🔔"],
      [1, 10, "warn", "done"],
      [2, 10, "info", "attempt 2 \u0000 中文 🔔"],
      [2, 20, "warn", "done"],
    ]);
  });

  it("cuts and marks a huge error, result and log, and the runs complete", async () => {
    const tasks = [
      task("error", () => Promise.reject(new Error("e".repeat(100_000)))),
      task("result", () => "r".repeat(1_000_000)),
      task("log", ({ log }) => Array.from({ length: 50_000 }, (_, i) => log(`line ${i}`)).length),
    ];
    const { s } = await startKit(store, { tasks });
    const ids = await Promise.all(tasks.map((each) => s.runs.schedule(each)));
    await s.settle();
    const [error, result, log] = await Promise.all(ids.map((run) => s.runs.get(run)));
    expect([error!.state, result!.state, log!.state]).toEqual(["failed", "succeeded", "succeeded"]);
    expect(error!.error!.message.length).toBeLessThanOrEqual(LIMITS.error + 100);
    expect(error!.error!.message).toMatch(/^e+.*cut/);
    expect(result!.resultCut).toBe(true);
    const lines = await s.runs.logs(log!);
    expect(lines.length).toBeLessThanOrEqual(LIMITS.logLines + 1);
    expect(lines.some((line) => !line.message.startsWith("line "))).toBe(true);
  });

  if (store.kind === "memory") return;

  it("keeps a retry's backoff, and the job's place, over a restart", async () => {
    const first = await startKit(store);
    const retry = { maxAttempts: 2, backoff: "1h" };
    await first.s.jobs.put({
      name: "work",
      retry,
      data: { fails: 1 },
      triggers: [{ at: START }, { at: at(600), data: { fails: 0 } }],
    });
    await first.s.advance("1m");
    const { notBefore } = (await historyOf(first.s, "work"))[0]!;
    await first.s.stop();
    const { s, calls } = await startKit(first.url, { now: at(120) });
    await s.advance("2h");
    expect(calls.map((call) => [call.scheduled, call.attempt, call.at])).toEqual([
      [0, 2, secondsOf(notBefore!)],
      [600, 1, secondsOf(notBefore!)],
    ]);
  });
});

it.each(["skip", "replace"] as const)("runs each retry by hand in its turn, under %s", async (overlap) => {
  const { s, starts } = await startKit("memory:");
  await s.jobs.put({ name: "work", overlap, data: { fails: 1, takes: "2s" }, triggers: [{ every: "10s", repeat: 3 }] });
  await s.advance("100s");
  await s.runs.retryMany({ filter: { job: "work" } });
  await s.advance("10s");
  expect(await storyOf(s, "work")).toEqual(["0 succeeded", "10 succeeded", "20 succeeded", "30 succeeded"]);
  expect(starts().slice(4)).toEqual([100, 102, 104, 106]);
});

it("lets no fire replace the retries by hand that are ahead of it", async () => {
  const { s, starts } = await startKit("memory:");
  await s.jobs.put({ name: "work", overlap: "replace", data: { fails: 1, takes: "2s" }, triggers: [{ every: "10s" }] });
  await s.advance("39s");
  await s.runs.retryMany({ filter: { job: "work" } });
  await s.advance("10500ms");
  expect(await storyOf(s, "work")).toEqual([
    "0 succeeded",
    "10 succeeded",
    "20 succeeded",
    "30 succeeded",
    "40 failed",
  ]);
  expect(starts().slice(4)).toEqual([39, 41, 43, 45, 47]);
});
