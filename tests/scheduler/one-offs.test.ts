import { DatabaseSync } from "@photostructure/sqlite";
import mysql from "mysql2/promise";
import pg from "pg";
import { expect, expectTypeOf, it, onTestFinished } from "vitest";
import { z } from "zod";
import { LIMITS, task } from "../../src/index.js";
import { describeEachStore } from "../support/stores.js";
import { at, historyOf, startKit } from "./kit.js";

async function connectAsApplication(url: string) {
  if (url.startsWith("sqlite:")) {
    const handle = new DatabaseSync(url.slice("sqlite:".length));
    onTestFinished(() => handle.close());
    return { handle, run: async (text: string) => handle.exec(text) };
  }
  const handle = url.startsWith("postgres") ? new pg.Client(url) : await mysql.createConnection(url);
  if (handle instanceof pg.Client) await handle.connect();
  onTestFinished(() => handle.end());
  return { handle, run: (text: string) => (handle as pg.Client).query(text) };
}

describeEachStore("one-off work", (store) => {
  it("runs at its time, singly or in bulk", async () => {
    const { s, calls } = await startKit(store);
    const one = await s.runs.schedule("work", { at: at(30), data: { returns: 1 } });
    await s.runs.schedule("work", [{ in: "10s" }, { at: at(-5) }, { at: "2027-03-01T08:00:20+08:00" }]);
    expect(await s.runs.get(one)).toMatchObject({
      state: "pending",
      job: null,
      origin: "one-off",
      notBefore: at(30).toISOString(),
    });
    await s.advance("1m");
    expect(calls.map((call) => [call.scheduled, call.at, call.job])).toEqual(
      [
        [-5, 0],
        [10, 10],
        [20, 20],
        [30, 30],
      ].map((each) => [...each, undefined]),
    );
    expect(await s.runs.get(one)).toMatchObject({ state: "succeeded", result: 1 });
  });

  it("holds a key from scheduling until its time to live after the run", async () => {
    const { s, starts } = await startKit(store);
    const schedule = (group?: string) => s.runs.schedule("work", { in: "2h", key: "order-1", keyTtl: "1h", group });
    const racing = await Promise.all([schedule(), schedule(), schedule()]);
    expect(racing.filter((run) => !run.duplicate)).toHaveLength(1);
    expect(new Set(racing.map((run) => run.id)).size).toBe(1);
    expect(await schedule("other")).toMatchObject({ duplicate: false });
    await s.advance("179m");
    expect(await schedule()).toEqual({ id: racing[0]!.id, duplicate: true });
    await s.advance("1m");
    expect(await schedule()).toMatchObject({ duplicate: false });
    expect(starts()).toEqual([7200, 7200]);
    const bulk = await s.runs.schedule("work", [{ key: "a" }, { key: "A" }, { key: "a" }]);
    expect(bulk.map((run) => run.duplicate)).toEqual([false, false, true]);
  });

  it("cancels by key, which frees the key", async () => {
    const { s, starts } = await startKit(store);
    const first = await s.runs.schedule("work", { in: "10s", key: "reminder" });
    expect(await s.runs.cancelByKey("reminder")).toMatchObject({ id: first.id, state: "cancelled" });
    expect(await s.runs.cancelByKey("unknown")).toBeNull();
    expect(await s.runs.schedule("work", { in: "20s", key: "reminder" })).toMatchObject({ duplicate: false });
    await s.advance("1m");
    expect(starts()).toEqual([20]);
  });

  it("waits while its group or everything is paused", async () => {
    const { s, starts } = await startKit(store);
    await s.groups.pause("mail");
    await s.runs.schedule("work", [{ group: "mail" }, {}]);
    await s.advance("10s");
    await s.cluster.pause();
    await s.groups.resume("mail");
    await s.advance("10s");
    await s.cluster.resume();
    await s.settle();
    expect(starts()).toEqual([0, 20]);
  });

  it("checks data against the task's schema and the limits, and stores none of a bad call", async () => {
    const typed = task("typed", { schema: z.object({ id: z.number() }) }, ({ data }) =>
      expectTypeOf(data.id).toBeNumber(),
    );
    const { s } = await startKit(store, { tasks: [typed] });
    await expect(s.runs.schedule(typed, [{ data: { id: 1 } }, { data: { id: "2" as never } }])).rejects.toThrow(
      /runs\[1\]\.data\.id/,
    );
    await expect(s.runs.schedule("work", { data: "x".repeat(LIMITS.data) })).rejects.toThrow(/the limit is 262144/);
    await expect(s.runs.schedule("work", { data: { ids: new Set([1]) } })).rejects.toThrow(/a Set is not JSON/);
    await expect(s.runs.schedule("work", { data: { at: new Date(NaN) } })).rejects.toThrow(
      /an invalid Date is not JSON/,
    );
    await expect(s.runs.schedule("work", [{}, { at: "tomorrow" }])).rejects.toThrow(/runs\[1\]\.at/);
    expect(await historyOf(s)).toEqual([]);
    const untyped = await s.runs.schedule("typed", { data: { id: "2" }, retry: { maxAttempts: 3 } });
    await s.advance("1m");
    expect(await s.runs.get(untyped)).toMatchObject({ state: "failed", attempt: 1 });
  });

  if (store.kind === "memory") return;

  it("takes part in the caller's transaction: a rollback leaves nothing", async () => {
    const { s, calls, url } = await startKit(store);
    const { handle: transaction, run } = await connectAsApplication(url);
    for (const end of ["ROLLBACK", "COMMIT", "COMMIT"]) {
      await run("BEGIN");
      await s.runs.schedule("work", { data: { end, text: "it's \\ 中文 🔔" }, key: "once", transaction });
      await s.jobs.put({ name: end, task: "work", triggers: [{ at: at(5) }] }, { transaction });
      await run(end);
      await s.settle();
    }
    await s.advance("10s");
    expect(calls.map((call) => call.job ?? call.data)).toEqual([{ end: "COMMIT", text: "it's \\ 中文 🔔" }, "COMMIT"]);
    expect((await s.jobs.list()).items.map((job) => job.name)).toEqual(["COMMIT"]);
  });

  it("refuses a pool in place of a transaction", async () => {
    const { s, url } = await startKit(store);
    const pool = store.kind === "mariadb" || store.kind === "mysql" ? mysql.createPool(url) : new pg.Pool();
    await expect(s.runs.schedule("work", { transaction: pool })).rejects.toThrow(/not a pool/);
    await pool.end();
  });

  if (store.kind === "sqlite") return;

  it("takes a put in the caller's transaction that is larger than a statement may be", async () => {
    const { s, url } = await startKit(store);
    const { handle: transaction, run } = await connectAsApplication(url);
    const data = "中".repeat(80_000);
    const big = Array.from({ length: 72 }, (_, i) => ({ name: `big-${i}`, data }));
    await run("BEGIN");
    await s.jobs.put([{ name: "after", triggers: [{ dependsOn: ["big-71"] }] }, ...big], { transaction });
    await run("COMMIT");
    await s.settle();
    expect((await s.jobs.get("big-0"))!.data).toBe(data);
    expect((await s.jobs.get("after"))!.triggers).toMatchObject([{ dependsOn: ["big-71"] }]);
  });

  it("is not held up by a caller's transaction that stays open", async () => {
    const { s, calls, url } = await startKit(store);
    const { handle: transaction, run } = await connectAsApplication(url);
    const job = { name: "work", triggers: [{ every: "1s" }] };
    await s.jobs.put(job);
    await run("BEGIN");
    await s.jobs.put({ ...job, data: { edited: true } }, { transaction });
    await s.runs.schedule("work", { key: "k", transaction });
    await s.runs.schedule("work", { key: "k" });
    await s.advance("2s");
    expect(calls).toHaveLength(4);
    await run("COMMIT");
    await s.advance("1s");
    expect(calls.slice(4).map((call) => call.data)).toEqual([{ edited: true }]);
  });
});
