import sql, { raw } from "sql-template-tag";
import { expect, it, onTestFinished, vi } from "vitest";
import { startScheduler, task } from "../../src/index.js";
import { checkOptions } from "../../src/node/options.js";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { loadJournal } from "../../src/scheduler/firing/loading/journal.js";
import { openStore } from "../../src/store/open.js";
import { readOpenRuns } from "../../src/store/runs/open.js";
import { describeEachStore, freshUrl, type TestStore } from "../support/stores.js";
import { historyOf, startKit, storyOf } from "./kit.js";
import { scriptedExecutor } from "./scripted-executor.js";

const PATIENTLY = { timeout: 30_000, interval: 50 };

async function openBeside(store: TestStore, url: string) {
  const opened = await openStore(checkOptions({ store: url, logger: createLogger({ level: "silent" }) }));
  onTestFinished(() => opened.close());
  const { db } = opened;

  /** Makes the database refuse each new row of the table whose column has the text. */
  const refuse = (table: string, column: string, text: string) => {
    const exact = store.kind === "mariadb" || store.kind === "mysql" ? "BINARY" : "";
    const found = store.kind === "postgres" ? `strpos(${column}, '${text}')` : `instr(${exact} ${column}, '${text}')`;
    const name = `{${table}}_${column}_check`;
    return db.run(
      raw(
        db.driver.remote
          ? `ALTER TABLE {${table}} ADD CONSTRAINT ${name} CHECK (${found} = 0)`
          : `CREATE TRIGGER ${name} BEFORE INSERT ON {${table}} WHEN instr(NEW.${column}, '${text}') > 0
             BEGIN SELECT RAISE(ABORT, 'check failed'); END`,
      ),
    );
  };
  return { db, refuse };
}

async function start(store: TestStore) {
  const states: unknown[] = [];
  const report = task<any>("report", ({ data, log, state, saveState }) => {
    states.push(state);
    for (const line of [data.log ?? []].flat()) log(line);
    if (data.state) saveState(data.state);
    return data.result?.toUpperCase();
  });
  const kit = await startKit(store, { tasks: [report] });
  await kit.s.jobs.put({ name: "sound", task: "work", triggers: [{ every: "1s" }] });
  return { ...kit, ...(await openBeside(store, kit.url)), states };
}

const SOUND = ["0 succeeded", "1 succeeded", "2 succeeded"];

describeEachStore(
  "a value that the database refuses",
  (store) => {
    it("fails the run whose result it is, and no other", async () => {
      const { s, refuse } = await start(store);
      await refuse("runs", "detail", "POISON");
      const asked = ["a", "poison", "b", "c", "poison", "d"].map((result) =>
        s.runs.schedule("report", { data: { result, log: "kept" } }),
      );
      const ids = (await Promise.all(asked)).map(({ id }) => id);
      await s.advance("2s");

      const runs = await Promise.all(ids.map((id) => s.runs.get(id)));
      const outcomes = runs.map((run) => run!.result ?? `${run!.state} ${run!.error!.name}`);
      expect(outcomes).toEqual(["A", "failed StoreRefused", "B", "C", "failed StoreRefused", "D"]);
      expect(JSON.stringify(await s.runs.logs(ids[1]!))).toContain("kept");
      expect(await storyOf(s, "sound")).toEqual(SOUND);
    });

    it("gives way to a note in a log, and the run keeps its result", async () => {
      const { s, refuse } = await start(store);
      await refuse("run_logs", "content", "POISON");
      const { id } = await s.runs.schedule("report", { data: { result: "a", log: "POISON" } });
      await s.advance("2s");
      expect(await s.runs.get(id)).toMatchObject({ state: "succeeded", result: "A" });
      expect(JSON.stringify(await s.runs.logs(id))).toContain("The database refused this run's log");
      expect(await storyOf(s, "sound")).toEqual(SOUND);
    });

    it("leaves no run lost whose result arrives late", async () => {
      const url = await store.freshUrl();
      const { scheduler: s, node } = await launch({ store: url, logger: createLogger({ level: "silent" }) });
      onTestFinished(() => s.stop());
      const { refuse } = await openBeside(store, url);
      await refuse("run_logs", "content", "POISON");
      const cutOff = scriptedExecutor(node);
      const run = await s.runs.schedule("remote");
      await expect.poll(() => cutOff.dispatches, PATIENTLY).toHaveLength(1);
      cutOff.die();
      await expect.poll(() => node.fleet.peer("scripted").channel).toBeUndefined();
      node.fleet.listener!.died(node.fleet.peer("scripted"));
      await expect.poll(() => s.runs.get(run), PATIENTLY).toMatchObject({ state: "lost" });

      scriptedExecutor(node).report(cutOff.dispatches[0], { result: "kept", log: [[0, "info", "POISON"]] });
      await expect.poll(() => s.runs.get(run), PATIENTLY).toMatchObject({ state: "succeeded", result: "kept" });
      expect(JSON.stringify(await s.runs.logs(run.id))).toContain("The database refused this run's log");
    });

    it("takes none of the other lines of a log with it", async () => {
      const { s, refuse } = await start(store);
      await refuse("run_logs", "content", "POISON");
      const log = ["a", "POISON", "POISON", "b", "c", "POISON", "POISON"];
      const { id } = await s.runs.schedule("report", { data: { log } });
      await s.settle();
      const note = expect.stringContaining("The database refused this run's log");
      expect((await s.runs.logs(id)).map((line) => line.message)).toEqual(["a", note, "[likewise]", "b", "c", note]);
    });

    it("fails the run that saved it as state, and the next run gets the state before", async () => {
      const { s, refuse, states } = await start(store);
      await refuse("job_states", "state", "POISON");
      await s.jobs.put({ name: "cursor", task: "report", triggers: [] });
      for (const state of ["first", "POISON", "third"]) await s.jobs.run("cursor", { data: { state } });
      await s.advance("2s");
      const runs = await historyOf(s, "cursor");
      expect(runs.map((run) => run.error?.name ?? run.state)).toEqual(["succeeded", "StoreRefused", "succeeded"]);
      expect(states).toEqual([undefined, "first", "first"]);
    });

    it("holds up only the job whose fire it is, and shows on that job's trigger", async () => {
      const { s, refuse, calls } = await start(store);
      await refuse("open_runs", "job_name", "victim");
      await s.jobs.put({ name: "victim", task: "work", triggers: [{ every: "1s" }] });
      await s.advance("2s");
      expect(await storyOf(s, "sound")).toEqual(SOUND);
      expect(calls.filter(({ job }) => job === "victim")).toEqual([]);
      expect((await s.jobs.get("victim"))!.status.triggers).toMatchObject([
        { state: "broken", error: expect.stringContaining("the database refuses its run") },
      ]);
    });

    it("fails the dependent that would be given it, and no other", async () => {
      const { s, refuse } = await start(store);
      await refuse("open_runs", "detail", "POISON");
      const pair = (name: string) => [
        { name, task: "report", data: { result: name }, triggers: [{ at: s.now() }] },
        { name: `after-${name}`, task: "work", triggers: [{ dependsOn: [name] }] },
      ];
      await s.jobs.put([...pair("poison"), ...pair("other")]);
      await s.advance("2s");
      expect(await historyOf(s, "after-poison")).toMatchObject([{ state: "failed", error: { name: "StoreRefused" } }]);
      expect(await storyOf(s, "after-other")).toEqual(["0 succeeded"]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

it("makes a node unready for as long as it can write nothing", async () => {
  const [store, logger] = [await freshUrl("sqlite"), createLogger({ level: "silent" })];
  const { scheduler: s, node } = await launch({ store, logger, tasks: [task("tick", { every: "100ms" }, () => {})] });
  onTestFinished(() => s.stop());
  const { db } = node.services;
  await db.run(sql`ALTER TABLE {changes} RENAME TO elsewhere`);
  await expect.poll(() => node.whyUnready, PATIENTLY).toBe("it cannot write to the store");
  await db.run(sql`ALTER TABLE elsewhere RENAME TO {changes}`);
  await expect.poll(() => node.whyUnready, PATIENTLY).toBeUndefined();
});

describeEachStore(
  "a row that another transaction has locked",
  (store) => {
    /** Resolves, once the rows are locked, to a function that frees them. */
    function lock(db: Awaited<ReturnType<typeof start>>["db"], select: ReturnType<typeof sql>) {
      return new Promise<() => Promise<unknown>>((resolve, reject) => {
        const held: Promise<unknown> = db.transaction(async (tx) => {
          await tx.all(sql`${select} FOR UPDATE`);
          await new Promise<void>((end) => resolve(() => (end(), held)));
        });
        held.catch(reject);
      });
    }
    const idOf = async (db: Parameters<typeof lock>[0], name: string) =>
      (await db.one<{ id: number }>(sql`SELECT id FROM {jobs} WHERE name = ${name}`))!.id;

    it("holds up only its own job's fires and dependents, which all run once it is free", async () => {
      const { s, db } = await start(store);
      await s.jobs.put([
        { name: "victim", task: "work", triggers: [{ every: "1s", startAt: new Date(+s.now() + 1000) }] },
        { name: "follower", task: "work", triggers: [{ dependsOn: ["sound"] }] },
        { name: "free-follower", task: "work", triggers: [{ dependsOn: ["sound"] }] },
      ]);
      await s.advance("500ms");
      const before = await storyOf(s, "follower");
      const [victim, follower] = [await idOf(db, "victim"), await idOf(db, "follower")];
      const free = await lock(db, sql`SELECT 1 FROM {triggers} WHERE job_id IN (${victim}, ${follower})`);
      await s.advance("1500ms");
      expect(await storyOf(s, "sound")).toEqual(SOUND);
      expect((await storyOf(s, "free-follower")).slice(-2)).toEqual(SOUND.slice(1));
      expect(await storyOf(s, "victim")).toEqual([]);
      expect(await storyOf(s, "follower")).toEqual(before);

      await free();
      await vi.waitFor(async () => {
        await s.advance(0);
        expect(await storyOf(s, "victim")).toEqual(SOUND.slice(1));
        expect(await storyOf(s, "follower")).toEqual([...before, ...SOUND.slice(1)]);
      }, PATIENTLY);
    });

    it("delays its own run's result, which is neither lost nor run again", async () => {
      const url = await store.freshUrl();
      const logger = createLogger({ level: "silent" });
      const opened = await openStore(checkOptions({ store: url, logger }));
      onTestFinished(() => opened.close());
      const ends: ((result: string) => void)[] = [];
      const slow = task("slow", () => new Promise<string>((resolve) => ends.push(resolve)));
      const s = await startScheduler({ store: url, logger, tasks: [slow, task("quick", () => {})] });
      onTestFinished(() => s.stop());
      const stateOf = async (id: string) => (await s.runs.get(id))!.state;
      const { id } = await s.runs.schedule(slow);
      await vi.waitFor(() => expect(ends).toHaveLength(1), PATIENTLY);

      const free = await lock(opened.db, sql`SELECT 1 FROM {open_runs} WHERE id = ${id}`);
      ends[0]!("done");
      for (let i = 0; i < 3; i++) {
        const other = await s.runs.schedule("quick");
        await vi.waitFor(async () => expect(await stateOf(other.id)).toBe("succeeded"), PATIENTLY);
      }
      expect(await stateOf(id)).toBe("running");

      await free();
      const recorded = { state: "succeeded", result: "done", attempt: 1 };
      await vi.waitFor(async () => expect(await s.runs.get(id)).toMatchObject(recorded), PATIENTLY);
      expect(ends).toHaveLength(1);
    });

    it("costs no result that has arrived, though its executor dies before the row is free", async () => {
      const url = await store.freshUrl();
      const { scheduler: s, node } = await launch({ store: url, logger: createLogger({ level: "silent" }) });
      onTestFinished(() => s.stop());
      const { db } = await openBeside(store, url);
      const executor = scriptedExecutor(node, { window: 9 });
      await s.jobs.put({ name: "held", task: "remote", overlap: "allow" });
      await s.jobs.run("held");
      await s.jobs.run("held");
      await expect.poll(() => executor.dispatches, PATIENTLY).toHaveLength(2);
      const [first, second] = executor.dispatches;

      const free = await lock(db, sql`SELECT 1 FROM {open_runs} WHERE id = ${first.id}`);
      executor.report(first, { result: "kept" });
      await expect.poll(() => node.engine.countOpenRuns(), PATIENTLY).toBe(0);
      const peer = node.fleet.peer("scripted");
      // A result stops counting only once whoever adopts its run would find it, as this node may die too.
      const running = await readOpenRuns(db, [first.id, second.id]);
      const inJournal = async () =>
        (await loadJournal(db, running)).map(({ message }) => JSON.stringify(message)).join();
      await expect.poll(() => peer.inDoubt, PATIENTLY).toBe(1);
      expect(await inJournal()).toContain('"result":"kept"');
      executor.send({ type: "successes", work: [second.shard, second.fence, 0, 0] });
      executor.die();
      await expect.poll(() => [peer.channel, peer.inDoubt], PATIENTLY).toEqual([undefined, 0]);
      expect(await inJournal()).toContain(`"work":[${second.shard},${second.fence},`);

      await free();
      await expect.poll(() => s.runs.get(first.id), PATIENTLY).toMatchObject({ state: "succeeded", result: "kept" });
      await expect.poll(() => s.runs.get(second.id), PATIENTLY).toMatchObject({ state: "succeeded", attempt: 1 });
    });
  },
  { kinds: ["postgres", "mariadb", "mysql"] },
);
