import sql from "sql-template-tag";
import { expect, onTestFinished, test, vi } from "vitest";
import { STREAMS_PER_TOKEN } from "../../src/http/events/feed.js";
import { AuditSource, MOST_PER_READ, type Source } from "../../src/http/events/sources.js";
import { RunSource, SWEEP_EVERY } from "../../src/http/events/run-source.js";
import { EventStream, MOST_BEHIND } from "../../src/http/events/stream.js";
import { clusterEventSchema } from "../../src/model/cluster-events.js";
import { APPLICATION, type Services } from "../../src/operations/calls/operation.js";
import { openStore } from "../../src/store/open.js";
import { audit, runs } from "../../src/store/tables.js";
import { at, startKit } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";
import { listenTo, serve, summary } from "./kit.js";

const SERVERS = ["postgres", "mariadb", "mysql"] as const;

async function bareStore(store: string) {
  const opened = await openStore({ store, cluster: "default", tablePrefix: "carillon_" });
  onTestFinished(() => opened.close());
  const clock = { now: 1_900_000_000_000 };
  return { db: opened.db, clock, services: { db: opened.db, now: () => clock.now } as Services };
}

const read = async (source: Source) => (await source.read()).map(summary);
const entry = (target: string) => ({ made_at: 1, actor: "a", operation: "op", job_group: null, target, detail: null });

function finished(id: string, at: number) {
  const subject = { job_group: "g", job_name: null, trigger_name: null, pool: "p", task: "t" };
  const blank = { started_at: null, executor: null, fence: null, detail: null, log: null };
  return { id, ...subject, ...blank, state: "failed", attempt: 1, scheduled_at: at, finished_at: at };
}

describeEachStore(
  "the event stream",
  (kind) => {
    test("tells any node's reader about the whole cluster, within its groups", async () => {
      const store = await kind.freshUrl();
      const watcher = await serve({ store, tasks: undefined, standby: true });
      await watcher.admin.jobs.put({ name: "before" });
      const [viewer, limited] = [await watcher.as("viewer"), await watcher.as("viewer", ["mine"])];
      const [all, some] = [await listenTo(viewer), await listenTo(limited)];

      const { scheduler } = await serve({ store, name: "worker", pool: "east" });
      await scheduler.tokens.create({ name: "hidden", role: "viewer" });
      const shared = { executor: "east", task: "echo", triggers: [{ at: "2020-01-01T00:00:00Z" }] };
      await scheduler.jobs.put([
        { ...shared, group: "mine", name: "好\u2028啊" },
        { ...shared, group: "theirs", name: "bad", data: { fail: "no" } },
      ]);
      const common = [
        "ready",
        "node:joined worker",
        "executor:joined east",
        "jobs.put 好\u2028啊",
        "succeeded 好\u2028啊",
      ];
      const others = ["jobs.put bad", "failed bad"];
      await expect.poll(all.told).toEqual(expect.arrayContaining([...common, ...others]));
      await scheduler.stop();

      common.push("node:left worker", "executor:left east");
      const told = (reader: typeof all) =>
        reader
          .told()
          .filter((text) => !text.includes(":changed"))
          .sort();
      await expect.poll(() => told(all)).toEqual([...common, ...others].sort());
      await expect.poll(() => told(some)).toEqual(common.sort());
      for (const event of all.events) expect(clusterEventSchema.parse(event)).toEqual(event);
    });

    test("tells each run once, however late it is stored, and again after a retry", async () => {
      const { db, clock, services } = await bareStore(await kind.freshUrl());
      const start = clock.now;
      await db.insert(runs, [finished("old", start - 10)]);
      const source = new RunSource(services, "others");
      expect(await read(source)).toEqual([]);
      await db.insert(runs, [finished("first", start + 100), finished("slow", start - 5)]);
      expect(await read(source)).toEqual(["failed slow", "failed first"]);

      const sweep = async () => {
        const told: string[] = [];
        for (let i = 0; i < SWEEP_EVERY; i++, clock.now += 500) told.push(...(await read(source)));
        return told;
      };
      expect(await sweep()).toEqual([]);
      // An hour without the database, after which results are stored with the times at which they came about.
      clock.now += 3_600_000;
      expect(await sweep()).toEqual([]);
      await db.insert(runs, [finished("held", start + 200)]);
      expect(await sweep()).toEqual(["failed held"]);
      await db.insert(runs, [finished("first", clock.now)], { replace: ["finished_at"] });
      expect(await sweep()).toEqual(["failed first"]);
    });

    test("says lagged for a run that is stored too late to be found, and only then", async () => {
      const { s, url } = await startKit(kind);
      const { clock, services } = await bareStore(url);
      await s.runs.schedule("work");
      await s.settle();
      clock.now = +at(0);
      const sources = [new RunSource(services, "successes"), new RunSource(services, "others")];
      const sweeps = async (count: number) => {
        const told: string[] = [];
        for (let i = 0; i < count * SWEEP_EVERY; i++, clock.now += 500) {
          for (const source of sources) told.push(...(await source.read()).map(({ type }) => type));
        }
        return told;
      };
      expect(await sweeps(1)).toEqual([]);
      await s.runs.schedule("work", [{}, { data: { fails: 1 } }]);
      await s.runs.cancel(await s.runs.schedule("work", { in: "1h" }));
      await s.settle();
      expect(await sweeps(14)).toEqual(Array(3).fill("run:finished"));

      // The node's clock has stood still, so what it stores now finished over a minute ago for the reader.
      await s.runs.schedule("work");
      await s.settle();
      expect(await sweeps(2)).toEqual(["lagged"]);
      await s.runs.cancel(await s.runs.schedule("work", { in: "1h" }));
      await s.settle();
      expect(await sweeps(2)).toEqual(["lagged"]);
    });
  },
  { kinds: ["sqlite", ...SERVERS] },
);

describeEachStore(
  "the audit source",
  (kind) => {
    test.each([true, false])("tells a change that commits after a later one (read before: %s)", async (primed) => {
      const { db, services } = await bareStore(await kind.freshUrl());
      const source = new AuditSource(services);
      if (primed) await source.read();
      await db.transaction(async (tx) => {
        await tx.run(sql`INSERT INTO {audit} (made_at, actor, operation, target) VALUES (1, 'a', 'op', 'slow')`);
        await db.insert(audit, [entry("quick")]);
        expect(await read(source)).toEqual(primed ? ["op quick"] : []);
      });
      expect(await read(source)).toEqual(["op slow"]);
      expect(await read(source)).toEqual([]);
    });
  },
  { kinds: SERVERS },
);

test("a flood is told as lagged, and what follows it is told again", async () => {
  const { db, clock, services } = await bareStore("memory:");
  const sources = [new AuditSource(services), new RunSource(services, "others")];
  const readBoth = () => Promise.all(sources.map(read));
  const add = async (names: string[]) => {
    await db.insert(audit, names.map(entry));
    clock.now += 500;
    await db.insert(
      runs,
      names.map((name) => finished(name, clock.now)),
    );
  };
  await readBoth();
  await add(Array.from({ length: MOST_PER_READ + 1 }, (_, i) => `n${i}`));
  expect(await readBoth()).toEqual([["lagged"], ["lagged"]]);
  await add(["after"]);
  expect(await readBoth()).toEqual([["op after"], ["failed after"]]);
});

test("a reader that does not read holds bounded memory, and is told that it has missed events", async () => {
  const stream = new EventStream(APPLICATION, () => {});
  const event = { type: "node:joined", node: { id: "1", label: "x".repeat(10_000), state: "active" } } as const;
  for (let i = 0; i < 1000; i++) stream.send([event]);
  const reader = stream.body.getReader();
  let held = 0;
  while (held < MOST_BEHIND) held += (await reader.read()).value!.length;
  stream.send([]);
  expect(Buffer.from((await reader.read()).value!).toString()).toBe('event: lagged\ndata: {"type":"lagged"}\n\n');
});

test("a stream ends when its token is revoked, with nothing that came after, and when the node stops", async () => {
  const { admin, as, scheduler } = await serve();
  const viewer = await as("viewer");
  const [revoked, other] = [await listenTo(viewer), await listenTo(admin)];
  await scheduler.tokens.revoke(viewer.id);
  await scheduler.jobs.put({ name: "after" });
  expect(await revoked.ended).toMatchObject({ code: "unauthorized", message: "this token has been revoked" });
  expect(revoked.told()).not.toContain("jobs.put after");
  await expect.poll(other.told).toEqual(expect.arrayContaining(["tokens.revoke a viewer", "jobs.put after"]));
  await scheduler.stop();
  expect(await other.ended).toMatchObject({ code: "unavailable", message: "the scheduler is stopping" });
});

test("the store is read only while someone listens", async () => {
  const reads = vi.spyOn(AuditSource.prototype, "read");
  onTestFinished(() => reads.mockRestore());
  const { admin, call, node } = await serve();
  await node.published();
  expect(reads).not.toHaveBeenCalled();

  // Each way of leaving must stop the reading, so that the next listener gets a source of its own.
  const leavings = [
    async () => {
      const { abort, ended } = await listenTo(admin);
      abort.abort();
      expect(await ended).toBeUndefined();
    },
    async () => {
      for await (const _ of admin.events()) break;
    },
    () => call("HEAD /api/v1/events"),
  ];
  const sourcesMade = () => new Set(reads.mock.contexts).size;
  for (const leave of leavings) {
    await leave();
    const before = sourcesMade();
    await expect.poll(() => leavings[1]().then(sourcesMade)).toBeGreaterThan(before);
  }
});

test("one token has a limited number of streams", async () => {
  const { admin, as } = await serve();
  await Promise.all(Array.from({ length: STREAMS_PER_TOKEN }, () => listenTo(admin)));
  await expect(admin.events().next()).rejects.toThrow("already has 100 event streams");
  expect((await listenTo(await as("viewer"))).events[0]).toEqual({ type: "ready" });
});
