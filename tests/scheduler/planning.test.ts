/** Moments too brief to meet on a real clock, planned by hand on a stopped node's store. */
import { expect, it, onTestFinished } from "vitest";
import { pipe } from "../../src/link/pipe.js";
import { shardOf } from "../../src/model/ids.js";
import { launch } from "../../src/node/start.js";
import { Peer } from "../../src/scheduler/executors/peer.js";
import { Shard } from "../../src/scheduler/firing/cache.js";
import { dispatch } from "../../src/scheduler/firing/dispatch.js";
import { Inbox } from "../../src/scheduler/firing/inbox.js";
import { load } from "../../src/scheduler/firing/load.js";
import { Term } from "../../src/scheduler/firing/term.js";
import { requireJob } from "../../src/store/jobs/rows.js";

const FIRST = Date.parse("2100-01-01T00:00:00Z");
const REACH = 30;

/** A job that fires each second, whose first run is under way. Times are milliseconds since that began. */
async function running(overlap: "skip" | "replace") {
  const { scheduler, node } = await launch({ store: "memory:", standby: true });
  onTestFinished(() => scheduler.stop());
  await scheduler.jobs.put({ name: "work", overlap, triggers: [{ every: "1s", startAt: new Date(FIRST) }] });
  const { id } = await requireJob(node.services.db, { group: "default", name: "work" });
  const able = { pool: "default", tasks: new Set(["work"]), window: 9, channel: pipe()[0] };
  const peer = Object.assign(new Peer("executor"), able);
  const term = new Term({ peers: new Map([[peer.id, peer]]) } as never, FIRST);
  const inbox = new Inbox(term);
  term.cache.shards.set(shardOf(id), new Shard(shardOf(id), 1));
  term.cache.keepUntil = Infinity;
  await load(term, node.services.db, [id], []);

  const plan = (time: number) => {
    term.now = FIRST + time;
    dispatch(term, 10, REACH);
    const batch = term.closeBatch();
    for (const each of [...batch.runs, ...batch.fired]) each.dirty = false;
    batch.mark.done = true;
    return batch.runs.map(({ row, detail }) => `${row.scheduled_at - FIRST} ${detail?.stop ?? row.state}`);
  };
  expect(plan(0)).toEqual(["0 running"]);
  const work = [shardOf(id), term.cache.runs.values()[0]!.row.fence!, 0, 0];
  const report = (time: number) => inbox.add(peer, { type: "successes", work }, FIRST + time);
  return { plan, report, apply: () => inbox.apply(10) };
}

it.each(["skip", "replace"] as const)("lets a run end just before the next instant, under %s", async (overlap) => {
  const { plan, report, apply } = await running(overlap);
  expect(plan(980)).toEqual([]);
  report(990);
  apply();
  expect(plan(1000)).toEqual(["0 succeeded", "1000 running"]);
});

it.each([
  ["skip", "1000 skipped"],
  ["replace", "0 cancelled"],
] as const)("applies %s at the instant, if the run is still under way", async (overlap, outcome) => {
  const { plan } = await running(overlap);
  expect([plan(980), plan(999), plan(1000)]).toEqual([[], [], [outcome]]);
});

it("skips nothing for a run whose result waits behind a rush", async () => {
  const { plan, report, apply } = await running("skip");
  report(5);
  expect(plan(1000)).toEqual([]);
  apply();
  expect(plan(1500)).toEqual(["0 succeeded", "1000 running"]);
});
