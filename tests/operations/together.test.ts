import { expect, it, test, vi } from "vitest";
import { CarillonError } from "../../src/model/errors.js";
import { gathered } from "../../src/operations/calls/gather.js";
import type { Database } from "../../src/store/database.js";
import { serve } from "../http/kit.js";
import { startKit } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const range = (count: number) => Array.from({ length: count }, (_, i) => i);
const db = {} as Database;

test("calls that come meanwhile go together, apart from those of another kind or store", async () => {
  const batches: number[][] = [];
  const double = gathered(3, async (inputs: number[]) => (batches.push(inputs), inputs.map((n) => 2 * n)));
  const calls = [...range(6).map((n) => double(db, "a", n)), double(db, "b", 6), double({} as Database, "a", 7)];
  expect(await Promise.all(calls)).toEqual(range(8).map((n) => 2 * n));
  expect(batches).toEqual([[0], [6], [7], [1, 2, 3], [4, 5]]);
});

test("a batch that hangs holds up no later call", async () => {
  const echo = gathered(3, (inputs: number[]) => new Promise<number[]>((resolve) => inputs[0] && resolve(inputs)));
  void echo(db, "", 0);
  expect(await echo(db, "", 1)).toBe(1);
});

test("a batch whose outcome is unknown is not repeated", async () => {
  const seen: number[] = [];
  const write = gathered(9, async (inputs: number[]) => {
    seen.push(...inputs);
    throw new CarillonError("unavailable", "no answer");
  });
  const outcomes = await Promise.allSettled(range(4).map((n) => write(db, "", n)));
  expect(outcomes).toMatchObject(range(4).map(() => ({ reason: { code: "unavailable" } })));
  expect(seen).toEqual(range(4));
});

describeEachStore("calls made together", (store) => {
  it("gives each put its own outcome, error and audit entry", async () => {
    const { s } = await startKit(store);
    await s.jobs.put([{ name: "job-3" }, { name: "job-4" }, { name: "job-5" }]);
    const outcomes = await Promise.allSettled(
      range(130).map((i) => {
        const triggers = i === 100 ? [{ every: "1h", exclude: ["missing"] }] : [];
        return s.jobs.put({ name: `job-${i}`, data: i === 3 ? undefined : i, triggers }, { ifAbsent: i === 5 });
      }),
    );
    const special: Record<number, string> = { 3: "unchanged", 4: "updated", 5: "kept" };
    expect(outcomes).toMatchObject(
      range(130).map((i) =>
        i === 100
          ? { reason: { issues: [{ path: ["jobs", 0, "triggers", 0, "exclude", 0] }] } }
          : { value: { name: `job-${i}`, outcome: special[i] ?? "created" } },
      ),
    );
    const { items } = await s.audit.list({ limit: 1000 });
    expect(items).toHaveLength(3 + 127);
    expect(new Set(items.map((entry) => entry.target)).size).toBe(129);
  });

  it("puts and deletes a group of several slices, and no other", async () => {
    const { s } = await startKit(store);
    const jobs = range(2100).map((i) => ({
      group: "big",
      name: `${"aB中"[i % 3]}${i}`,
      triggers: [{ cron: "@yearly" }],
    }));
    await s.jobs.put([...jobs, { name: "other" }]);
    expect(await s.groups.delete("big")).toEqual({ deleted: 2100 });
    expect((await s.jobs.list()).items).toMatchObject([{ name: "other" }]);
  });

  it("creates a job once when many put it", async () => {
    const { s } = await startKit(store);
    const [, ...puts] = await Promise.all(["other", "a", "a", "a"].map((name) => s.jobs.put({ name })));
    expect(puts.map((put) => put.outcome).sort()).toEqual(["created", "unchanged", "unchanged"]);
  });

  it("gives a key to one of the runs that ask for it, and in one call to the first", async () => {
    const { s } = await startKit(store);
    const singles = await Promise.all(range(30).map((i) => s.runs.schedule("work", { in: "1h", key: `k${i % 10}` })));
    expect(singles.filter((run) => !run.duplicate)).toHaveLength(10);
    expect(singles.map((run) => run.id)).toEqual(range(30).map((i) => singles[i % 10]!.id));

    const bulk = await s.runs.schedule(
      "work",
      range(2100).map((i) => ({ in: "1h", key: `k${i % 700}` })),
    );
    expect(bulk).toEqual(range(2100).map((i) => ({ id: bulk[i % 700]!.id, duplicate: i < 10 || i >= 700 })));
    expect(new Set(bulk.map((run) => run.id)).size).toBe(700);
  });
});

test("requests that come together are each judged, and audited, by their own token", async () => {
  const { scheduler, admin, as } = await serve();
  const [operator, viewer, revoked] = [await as("operator"), await as("viewer"), await as("admin")];
  await scheduler.tokens.revoke(revoked.id);
  const clients = [admin, operator, viewer, revoked];
  const codes = await Promise.all(
    range(40).map((i) =>
      clients[i % 4]!.runs.schedule(`task-${i}`, { in: "1h" }).then(
        () => "ok",
        (error: CarillonError) => error.code,
      ),
    ),
  );
  expect(codes).toEqual(range(40).map((i) => ["ok", "ok", "forbidden", "unauthorized"][i % 4]));
  const { items } = await scheduler.audit.list({ operation: "runs.schedule" });
  expect(items.map(({ actor, target }) => `${actor} ${target}`).sort()).toEqual(
    range(10)
      .flatMap((i) => [`admin task-${4 * i}`, `a operator task-${4 * i + 1}`])
      .sort(),
  );
});

test("the node is woken for all but new work that is not due soon", async () => {
  const { scheduler: s, node } = await serve();
  const wake = vi.spyOn(node.engine, "expectChanges");
  const wakes = async (write: () => Promise<unknown>) => (wake.mockClear(), await write(), wake.mock.calls.length > 0);
  const far = [{ at: "2099-01-01T00:00:00Z" }];
  expect(await wakes(() => s.jobs.put({ name: "far", triggers: far }))).toBe(false);
  expect(await wakes(() => s.runs.schedule("echo", { in: "1h" }))).toBe(false);
  expect(await wakes(() => s.jobs.put({ name: "far", triggers: far, data: 1 }))).toBe(true);
  expect(await wakes(() => s.jobs.put({ name: "now", task: "echo", triggers: [...far, { every: "1h" }] }))).toBe(true);
  expect(await wakes(() => s.jobs.put({ name: "after", triggers: [{ dependsOn: ["far"] }] }))).toBe(true);
  expect(await wakes(() => s.runs.schedule("echo", [{ in: "1h" }, { in: "1s" }]))).toBe(true);
  expect(await wakes(() => s.jobs.delete("after"))).toBe(true);
});
