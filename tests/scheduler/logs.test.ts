import fc from "fast-check";
import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { AttemptLog } from "../../src/executor/attempt-log.js";
import { type Api, task } from "../../src/index.js";
import type { LogReport } from "../../src/link/messages.js";
import { checkOptions } from "../../src/node/options.js";
import { launch } from "../../src/node/start.js";
import { createRun } from "../../src/runs/lifecycle.js";
import { createLogger } from "../../src/runtime/logger.js";
import { appendToLogs, chunksOf, HAS_CHUNKS, readRunLog } from "../../src/store/runs/logs.js";
import { insertOpenRuns } from "../../src/store/runs/open.js";
import { openStore } from "../../src/store/open.js";
import { describeEachStore } from "../support/stores.js";
import { startKit } from "./kit.js";
import { scriptedExecutor } from "./scripted-executor.js";

const logger = createLogger({ level: "silent" });
const textsOf = async (api: Api, run: string | { id: string }) =>
  (await api.runs.logs(run)).map((line) => line.message);
const numbered = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => `line ${from + i}`);
const linesOf = (...texts: string[]) => texts.map((text) => [0, "info", text]);

async function open(url: string) {
  const store = await openStore(checkOptions({ store: url, logger }));
  onTestFinished(() => store.close());
  return store.db;
}

const says = task<any>("says", ({ log, attempt, data }) => {
  log(`attempt ${attempt}`);
  if (data.fails) throw new Error("again");
});

describeEachStore("logs", (store) => {
  it("read as they were written, whichever reports and confirmations are lost, late or repeated", async () => {
    const db = await open(await store.freshUrl());
    const subject = { job_group: "default", job_name: null, trigger_name: null, pool: "default", task: "t" };
    const step = fc.record({
      lines: fc.nat(25),
      padding: fc.constantFrom(0, 0, 5000),
      fault: fc.constantFrom("none", "none", "lost", "unconfirmed", "confirmed late", "same batch"),
    });
    let count = 0;
    const property = fc.asyncProperty(fc.array(step, { maxLength: 8 }), async (steps) => {
      const id = `1-000000000-${++count}`;
      await insertOpenRuns(db, [{ ...createRun(id, subject, 0).row, log: HAS_CHUNKS }]);
      const log = new AttemptLog({ lines: 40, bytes: 150_000, appends: true });
      const chunks = (report: LogReport = {}) => chunksOf({ run_id: id, attempt: 1, started_at: 0 }, report);
      let unsaved = chunks();
      let [written, late] = [0, 0];
      log.add(0, "info", "first");
      for (const { lines, padding, fault } of steps) {
        for (let i = 0; i < lines; i++) log.add(++written, "info", `${written} ${"x".repeat(padding)}`);
        const sent = chunks(log.forUpdate());
        log.confirm(late);
        if (fault !== "lost") unsaved.push(...sent);
        if (fault !== "same batch") await db.transaction(async (tx) => appendToLogs(tx, unsaved.splice(0)));
        const end = sent.at(-1)?.end_line ?? 0;
        if (fault === "confirmed late") late = end;
        if (fault === "none") log.confirm(end);
        else log.sendAgain();
      }
      unsaved = [...unsaved, ...chunks(log.forResult())];
      await db.transaction(async (tx) => appendToLogs(tx, unsaved));
      expect(await readRunLog(db, id)).toEqual([{ attempt: 1, startedAt: 0, lines: log.lines() }]);
    });
    await fc.assert(property, { seed: 7, numRuns: store.kind === "memory" ? 60 : 10 });
  });

  it("are stored once, and keep their start and their end within the limit that is set", async () => {
    const chatty = task("chatty", async ({ log }) => {
      for (let round = 0; round < 6; round++) {
        for (const text of numbered(round * 10, round * 10 + 10)) log(text);
        await s.sleep("1s");
      }
    });
    const { s, url } = await startKit(store, { tasks: [chatty], retention: { maxLogLines: 21 } });
    const run = await s.runs.schedule(chatty);
    await s.advance("1s");
    await expect.poll(() => textsOf(s, run)).toEqual(numbered(0, 20));
    await s.advance("1m");
    expect(await textsOf(s, run)).toEqual([
      ...numbered(0, 11),
      "[cut: 40 lines are left out here]",
      ...numbered(51, 60),
    ]);
    if (store.kind === "memory") return;
    const rows = await (await open(url)).all<any>(sql`SELECT content FROM {run_logs} ORDER BY first_line`);
    const stored = rows.flatMap(({ content }) => JSON.parse(content).map((line: any) => line[2]));
    expect(stored).toEqual([...numbered(0, 20), ...numbered(51, 60)]);
  });

  it("may be larger than one statement can be", async () => {
    const line = "\\'中".repeat(2000);
    const large = task("large", ({ log }) => Array.from({ length: 600 }, () => log(line)).length);
    const { s } = await startKit(store, { tasks: [large], retention: { maxLogBytes: 8 * 1024 * 1024 } });
    const run = await s.runs.schedule(large);
    await s.settle();
    const texts = await textsOf(s, run);
    expect([texts.length, new Set(texts)]).toEqual([600, new Set([line])]);
  });

  it("take a whole log, leave the run's row alone, and take the rest of a lost attempt's lines late", async () => {
    const { scheduler: s, node } = await launch({ store: await store.freshUrl(), logger });
    onTestFinished(() => s.stop());
    const { db } = node.parts;
    const executor = scriptedExecutor(node);
    const run = await s.runs.schedule("remote", { recover: true });
    await expect.poll(() => executor.dispatches).toHaveLength(1);
    const [first] = executor.dispatches;
    executor.update(first, { log: linesOf("a"), logFrom: 0 });
    await expect.poll(() => textsOf(s, run)).toEqual(["a"]);
    await db.run(sql`UPDATE {open_runs} SET task = 'untouched'`);
    executor.update(first, { log: linesOf("b"), logFrom: 1 });
    await expect.poll(() => textsOf(s, run)).toEqual(["a", "b"]);
    expect(await s.runs.get(run)).toMatchObject({ task: "untouched" });

    executor.report(first, { outcome: "lost" });
    await expect.poll(() => executor.dispatches).toHaveLength(2);
    const second = executor.dispatches[1];
    executor.update(second, { log: linesOf("x", "y", "z") });
    await expect.poll(() => textsOf(s, run)).toEqual(["a", "b", "x", "y", "z"]);
    executor.report(second, { log: linesOf("x", "the end") });
    await expect.poll(() => s.runs.get(run)).toMatchObject({ state: "succeeded" });
    executor.report(first, { log: linesOf("b", "c"), logFrom: 1 });
    await expect.poll(() => textsOf(s, run)).toEqual(["a", "b", "c", "x", "the end"]);
  });

  if (store.kind === "memory") return;

  it("go with their runs and their old attempts, and outlast a retry by hand", async () => {
    const retention = { maxRunsPerJob: 1, maxAge: "1d", failureMaxAge: "1d" } as const;
    const { s, url } = await startKit(store, { tasks: [says], retention });
    const db = await open(url);
    const stored = () => db.all<any>(sql`SELECT run_id, attempt FROM {run_logs} ORDER BY attempt`);
    await s.jobs.put({ name: "says", triggers: [{ every: "1s", repeat: 3 }] });
    await s.advance("5s");
    await expect.poll(async () => (await s.runs.list()).items).toHaveLength(1);
    expect(await stored()).toEqual([{ run_id: (await s.runs.list()).items[0]!.id, attempt: 1 }]);

    const run = await s.runs.schedule(says, { data: { fails: true }, retry: { maxAttempts: 6, backoff: "0s" } });
    await s.advance("1m");
    await s.runs.retry(run);
    await s.settle();
    expect(await textsOf(s, run)).toEqual([3, 4, 5, 6, 7].map((attempt) => `attempt ${attempt}`));
    expect((await stored()).map((row) => row.attempt)).toEqual([1, 3, 4, 5, 6, 7]);
    await s.advance("2d");
    await expect.poll(stored).toEqual([]);
    expect((await s.runs.list()).items).toEqual([]);
  });
});
