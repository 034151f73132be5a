import { describe, vi } from "vitest";
import { historyOf } from "../scheduler/kit.js";
import type { TcpProxy } from "../support/proxy.js";
import { query, startMariaDb, startMySql, startPgBouncer, startPostgres } from "../support/servers/index.js";
import { describeEachStore, describeWith, type StoreKind } from "../support/stores.js";
import { type Cluster, it, SERVERS, tickers } from "./kit.js";
import { startReplica } from "./replica.js";

const STARTERS: Partial<Record<StoreKind, typeof startPostgres>> = {
  postgres: startPostgres,
  mariadb: startMariaDb,
  mysql: startMySql,
};

const jobs = tickers(4);
const BURST = 7000;
/** About 7 s of them. */
const FAILED_HEARTBEATS = 25;
const isCommit = (chunk: Buffer) => chunk.includes("COMMIT");
const health = (probe: string, ...nodes: { url: string }[]) =>
  Promise.all(nodes.map(async ({ url }) => (await fetch(`${url}/health/${probe}`)).status));

/** Two nodes and an executor, with jobs firing and a run under way in every shard. */
async function busyCluster(c: Cluster) {
  const a = await c.node({}, { breakable: ["store"] });
  const b = await c.node({}, { breakable: ["store"] });
  await c.executor("e", { scheduler: a.url });
  await c.balanced(b, 2);
  await c.linked(b, 2);
  await b.jobs.put(jobs);
  const held = await c.holdEveryShard(b);
  const carriesOn = async () => {
    await c.keepFiring(jobs);
    c.open("gate");
    await c.succeedOnce(b, held);
    await c.firedEachInstantOnce(b, jobs);
  };
  return { a, b, held, carriesOn };
}

/** Black-holes the link at the first COMMIT after `mark`, so that the transaction stays open with its locks. */
function vanishAtCommit(link: TcpProxy, mark = ""): Promise<void> {
  // The delay keeps the COMMIT in the proxy for long enough to be held back.
  link.delay(5);
  let marked = false;
  return new Promise((resolve) => {
    void link.cutAfter((chunk) => {
      marked ||= chunk.includes(mark);
      if (marked && isCommit(chunk)) resolve(link.blackHole());
      return false;
    });
  });
}

async function vanishMidTransaction(c: Cluster) {
  const { a, b, carriesOn } = await busyCluster(c);
  const vanished = vanishAtCommit(a.toStore);
  await b.runs.schedule("work", Array(120).fill({}));
  await vanished;
  await c.balanced(b, 1);
  await c.keepFiring(jobs);
  a.toStore.heal();
  await c.balanced(b, 2);
  await carriesOn();
}

describe.concurrent("faults", () => {
  // First, because these wait for the server's own timeout.
  describeEachStore(
    "in an API write",
    (store) => {
      it("hold up a job only until the locks of the vanished node time out", async ({ c, expect }) => {
        c.store = await store.freshUrl();
        const a = await c.node({ standby: true }, { breakable: ["store"] });
        const b = await c.node({ tasks: [c.work("b")] });
        const [job] = tickers(1);
        await b.jobs.put(job!);
        const vanished = vanishAtCommit(a.toStore, "never committed");
        a.jobs.put({ ...job!, description: "never committed" }).catch(() => {});
        await vanished;
        const now = Date.now();
        await expect.poll(() => c.starts.at(-1)?.scheduled, { timeout: 200_000 }).toBeGreaterThan(now);
        await c.firedEachInstantOnce(b, [job!]);
      });
    },
    SERVERS,
  );

  describeEachStore(
    "of the database",
    (store) => {
      it("fire once, and block nothing, when the outcome of commits is unknown", async ({ c }) => {
        c.store = await store.freshUrl();
        const { a, b, carriesOn } = await busyCluster(c);
        for (let round = 0; round < 3; round++) {
          await Promise.race([a.toStore.cutAfter(isCommit), b.toStore.cutAfter(isCommit)]);
          await c.keepFiring(jobs, 1);
        }
        a.toStore.heal();
        b.toStore.heal();
        await carriesOn();
      });

      it.for([
        ["fires", 1],
        ["results", BURST],
      ] as const)(
        "fire each of a burst once, when one of two batches of %s has an unknown outcome",
        async ([, started], { c, expect }) => {
          c.store = await store.freshUrl();
          const a = await c.node({ standby: true }, { breakable: ["store"] });
          await c.executor("e", { scheduler: a.url, concurrency: 10_000 });
          const triggers = [{ at: new Date() }];
          await a.jobs.put(Array.from({ length: BURST }, (_, i) => ({ name: `burst-${i}`, task: "work", triggers })));
          await expect.poll(() => a.node.engine.status.cachedJobs).toBe(BURST);
          await a.nodes.activate(a.node.id);
          await a.toStore.cutAfter((chunk) => c.starts.length >= started && isCommit(chunk));
          await expect.poll(async () => (await historyOf(a)).filter((run) => run.finishedAt).length).toBe(BURST);
          expect(new Set((await historyOf(a)).map((run) => `${run.state} ${run.attempt}`))).toEqual(
            new Set(["succeeded 1"]),
          );
          expect([c.starts.length, new Set(c.starts.map(({ job }) => job)).size]).toEqual([BURST, BURST]);
        },
      );

      it("let others take over from a node that vanishes in a transaction, and let it return", async ({ c }) => {
        c.store = await store.freshUrl();
        await vanishMidTransaction(c);
      });

      it("make nodes unready in a long outage, restart nothing, and lose no result", async ({ c, expect }) => {
        const server = await c.server(STARTERS[store.kind]!());
        c.store = await server.createDatabase();
        const { a, b, carriesOn } = await busyCluster(c);
        const ending = await c.holdEveryShard(b, "ends in the outage");

        await server.crash();
        await expect.poll(() => health("ready", a, b)).toEqual([503, 503]);
        expect(await health("live", a, b)).toEqual([200, 200]);
        c.open("ends in the outage");
        // Enough heartbeats fail for a node or an executor to be given up, had their time been counted.
        const watches = [a, b].map(({ node }) => vi.spyOn(node.fleet, "watch").mock.calls);
        await expect.poll(() => Math.min(...watches.map((calls) => calls.length))).toBeGreaterThan(FAILED_HEARTBEATS);
        expect(watches.flat().filter(([counted]) => counted > 0)).toEqual([]);
        await server.start();
        await expect.poll(() => health("ready", a, b)).toEqual([200, 200]);
        await c.balanced(b, 2);
        await c.succeedOnce(b, ending);
        await carriesOn();
      });
    },
    SERVERS,
  );

  describeWith(["postgres", "pgbouncer"], "through PgBouncer in transaction mode", () => {
    it("leave a cluster working, takeover included", async ({ c }) => {
      const postgres = await c.server(startPostgres());
      const bouncer = await c.server(startPgBouncer(postgres, { settings: { default_pool_size: 4 } }));
      c.store = await bouncer.createDatabase();
      await vanishMidTransaction(c);
    });
  });

  describeWith(["postgres"], "of the primary", () => {
    it("are outlasted by a failover to a promoted replica", async ({ c, expect }) => {
      const primary = await c.server(startPostgres());
      c.store = await primary.createDatabase();
      const replica = await c.server(startReplica(primary));
      const { a, b, carriesOn } = await busyCluster(c);
      await primary.crash();
      // Until it is promoted, the replica answers but refuses every write.
      for (const { toStore } of [a, b]) toStore.retarget(replica.port);
      await expect.poll(() => c.logged.some((line) => line.includes("read-only transaction"))).toBe(true);
      await expect.poll(() => health("ready", a, b)).toEqual([503, 503]);
      await query(replica.url, "SELECT pg_promote()");
      await c.balanced(b, 2);
      await carriesOn();
    });
  });
});

describeEachStore(
  "a wrong host clock",
  (store) => {
    it("causes no long sleep and no repeat when it is set back and then corrected", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const trueNow = Date.now;
      const began = trueNow();
      let error = -3_600_000;
      const clock = vi.spyOn(Date, "now").mockImplementation(() => trueNow() + error);
      try {
        const a = await c.node({ tasks: [c.work("a")] });
        await a.jobs.put(jobs);
        for (error of [-3_600_000, -7_200_000, 3_600_000, 0]) await c.keepFiring(jobs);
        await c.firedEachInstantOnce(a, jobs);
        const times = [Date.parse((await a.nodes.list())[0]!.startedAt), ...c.starts.map((start) => start.scheduled)];
        expect(times.filter((time) => Math.abs(time - began) > 1_800_000)).toEqual([]);
      } finally {
        clock.mockRestore();
      }
    });
  },
  { kinds: ["postgres"] },
);
