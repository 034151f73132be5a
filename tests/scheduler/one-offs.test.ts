import { expect, expectTypeOf, it } from "vitest";
import { z } from "zod";
import { LIMITS, task } from "../../src/index.js";
import { describeEachStore } from "../support/stores.js";
import { at, historyOf, startKit } from "./kit.js";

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

  it.each(["2s", "1h"])("gives a run that is retried %s after its end its key again, if that is free", async (wait) => {
    const { s } = await startKit(store);
    const schedule = (key: string) => s.runs.schedule("work", { key, keyTtl: "1s" });
    const [expired, taken] = [await schedule("expired"), await schedule("taken")];
    const freed = await s.runs.schedule("work", { key: "freed", in: "1d" });
    await s.runs.cancelByKey("freed");
    await s.advance(wait);
    const taker = await s.runs.schedule("work", { key: "taken", in: "1d" });
    await s.runs.retry(expired);
    await s.runs.retryMany({ ids: [taken.id, freed.id] });
    await s.advance("500ms");
    expect([await schedule("expired"), await schedule("freed"), await schedule("taken")]).toEqual(
      [expired, freed, taker].map(({ id }) => ({ id, duplicate: true })),
    );
    await s.advance("2s");
    expect(await schedule("expired")).toMatchObject({ duplicate: false });
    expect(await s.runs.getByKey("taken")).toMatchObject({ id: taker.id });
  });

  it("refuses a key that another task holds, and stores nothing of that call", async () => {
    const { s } = await startKit(store);
    const first = await s.runs.schedule("work", { key: "order-1", keyTtl: "1h" });
    await s.advance("1m");
    const conflict = { code: "conflict", message: expect.stringContaining(`task "work" (${first.id})`) };
    await expect(s.runs.schedule("other", [{ key: "free" }, { key: "order-1" }])).rejects.toMatchObject(conflict);
    expect(await historyOf(s)).toHaveLength(1);
    const together = ["work", "work", "other", "work"].map((name) => s.runs.schedule(name, { key: "order-1" }));
    expect((await Promise.allSettled(together)).map(({ status }) => status === "rejected")).toEqual([
      false,
      false,
      true,
      false,
    ]);
    await s.advance("1h");
    expect(await s.runs.schedule("other", { key: "order-1" })).toMatchObject({ duplicate: false });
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
});
