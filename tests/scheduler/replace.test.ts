import { expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/index.js";
import { finishRun, recordOf } from "../../src/runs/lifecycle.js";
import { saveRuns } from "../../src/runs/save.js";
import { readOpenRuns } from "../../src/store/runs/open.js";
import { open } from "../store/kit.js";
import { describeEachStore } from "../support/stores.js";
import { connectAsApplication } from "../transactions/kit.js";
import { at, startKit } from "./kit.js";

const replace = (n: number, more: object = {}) => ({
  key: "doc",
  onDuplicate: "replace" as const,
  data: { n },
  ...more,
});

describeEachStore("replacing the run that holds a key", (store) => {
  it("moves a pending run either way and replaces its data, and else makes a new one", async () => {
    const { s, calls } = await startKit(store);
    const first = await s.runs.schedule("work", replace(1, { in: "10s" }));
    await s.advance("5s");
    expect(await s.runs.schedule("work", replace(2, { in: "1h" }))).toEqual({ id: first.id, duplicate: true });
    await s.advance("1m");
    await s.runs.schedule("work", [replace(3), replace(4, { in: "5s", data: { n: 4, takes: "10s" } })]);
    expect(await s.runs.getByKey("doc")).toMatchObject({
      id: first.id,
      scheduledAt: at(70).toISOString(),
      data: { n: 4 },
    });
    await s.advance("6s");

    const [second, again] = await s.runs.schedule("work", [replace(5), replace(6, { in: "1s" })]);
    expect([second!.duplicate, again]).toEqual([false, { id: second!.id, duplicate: true }]);
    await s.advance("1m");
    expect((await s.runs.getByKey("doc"))!.id).toBe(second!.id);
    const third = await s.runs.schedule("work", replace(7, { in: "1s", keyTtl: "1m" }));
    await s.runs.cancel(third);
    expect((await s.runs.schedule("work", replace(8, { keyTtl: "1m" }))).duplicate).toBe(false);
    await s.advance("2h");
    expect(calls.map((call) => [call.at, call.data.n])).toEqual([
      [70, 4],
      [72, 6],
      [131, 8],
    ]);
    expect(await s.runs.getByKey("doc")).toBeNull();
  });

  it("leaves one run of callers who race, and refuses what makes no sense", async () => {
    const { s, calls } = await startKit(store);
    const all = await Promise.all(
      Array.from({ length: 20 }, (_, n) => s.runs.schedule("work", [replace(n, { in: "1s" }), {}])),
    );
    expect(new Set(all.map(([run]) => run!.id)).size).toBe(1);
    const { data } = (await s.runs.getByKey("doc"))!;
    await expect(s.runs.schedule("other", replace(0))).rejects.toThrow("is held by a run of the task");
    await expect(s.runs.schedule("work", { onDuplicate: "replace" })).rejects.toThrow("key: is required");
    await s.advance("2s");
    expect(calls.filter((call) => "n" in call.data).map((call) => call.data)).toEqual([data]);
  });
});

describeEachStore(
  "replacing a run from elsewhere",
  (store) => {
    it("never starts the old one, though its owner has not heard", async () => {
      const { s, calls, url } = await startKit(store);
      const client = connect({ store: url });
      onTestFinished(() => client.close());
      await s.runs.schedule("work", replace(1, { in: "10s" }));
      await s.settle();
      // The news goes to a shard that nobody owns, so only the commit can find the change.
      const { transaction, run, begin } = await connectAsApplication(url);
      await begin();
      await client.runs.schedule("work", { ...replace(2, { at: at(20) }), transaction });
      await run("UPDATE carillon_changes SET shard = 1000");
      await run("COMMIT");
      await s.advance("1m");
      expect(calls.map((call) => [call.at, call.data.n])).toEqual([[20, 2]]);
    });

    it("keeps the new one if that is cancelled too, which frees the key", async () => {
      const { s, calls, url } = await startKit(store);
      const { id } = await s.runs.schedule("work", replace(1, { in: "10s" }));
      await s.settle();
      const { transaction, run, begin } = await connectAsApplication(url);
      await begin();
      await s.runs.schedule("work", { ...replace(2, { at: at(20) }), transaction });
      await s.runs.cancelByKey("doc", { transaction });
      await run("UPDATE carillon_changes SET shard = 1000");
      await run("COMMIT");
      await s.advance("1m");
      expect(await s.runs.get(id)).toMatchObject({
        state: "cancelled",
        data: { n: 2 },
        finishedAt: expect.any(String),
      });
      expect(calls).toEqual([]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

describeEachStore(
  "a run that ends while a call replaces it",
  (store) => {
    /** The call has come as far as locking the key. */
    async function startRace() {
      const { s, url } = await startKit(store);
      const { id } = await s.runs.schedule("work", replace(1, { in: "1h" }));
      await s.settle();
      const call = await connectAsApplication(url);
      await call.begin();
      await call.run("SELECT * FROM carillon_run_keys FOR UPDATE");
      const isWaitedFor = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))";
      /** Once somebody waits for the key: whether the run's row is still free. */
      const isRunFree = async () => {
        await expect.poll(async () => (await call.run(isWaitedFor)).rowCount, { timeout: 30_000 }).toBe(1);
        return (await call.run("SELECT * FROM carillon_open_runs FOR UPDATE SKIP LOCKED")).rowCount === 1;
      };
      return { s, url, id, call, isRunFree };
    }

    it("waits for the key before it takes its row, which the call needs next", async () => {
      const { s, url, id, call, isRunFree } = await startRace();
      const db = (await open(url)).db.separate({ size: 1, deadline: 30_000 });
      onTestFinished(() => db.close());
      const run = recordOf((await readOpenRuns(db, [id]))[0]!);
      finishRun(run, { state: "cancelled", at: +s.now() });
      const saved = db.rehearse((tx) => saveRuns(tx, [run], { name: "test", observers: [] }, +s.now()));
      expect(await isRunFree()).toBe(true);
      await call.run("COMMIT");
      await saved;
    });

    it("is cancelled by its key in the same order", async () => {
      const { s, call, isRunFree } = await startRace();
      const cancelled = s.runs.cancelByKey("doc");
      expect(await isRunFree()).toBe(true);
      await call.run("COMMIT");
      expect((await cancelled)!.state).toBe("cancelled");
    });

    it("is stored by the first settle after the call has ended", async () => {
      const { s, id, call } = await startRace();
      await s.runs.cancel(id);
      await s.settle();
      expect((await s.runs.get(id))!.finishedAt).toBeNull();
      // The run is then read twice in one pass: for this notice, and because its lock has gone.
      await s.runs.cancel(id, { transaction: call.transaction });
      await call.run("COMMIT");
      await s.settle();
      expect((await s.runs.get(id))!.finishedAt).toBe(s.now().toISOString());
    });
  },
  { kinds: ["postgres"] },
);
