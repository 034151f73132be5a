/** The planner alone, with no store, for moments too brief to meet on a real clock. */
import { inspect } from "node:util";
import { describe, expect, it, vi } from "vitest";
import { pipe } from "../../src/link/pipe.js";
import { shardOf, uniqueRunId } from "../../src/model/ids.js";
import { type JobInput, jobSchema } from "../../src/model/job.js";
import { positionAt } from "../../src/model/lane.js";
import { nameTriggers } from "../../src/operations/definitions/trigger-names.js";
import { addDetail, createRun, rowToSave } from "../../src/runs/lifecycle.js";
import { Peer } from "../../src/scheduler/executors/peer.js";
import { EntryQueue } from "../../src/scheduler/firing/cache/entry-queue.js";
import { HandedOverDoubts } from "../../src/scheduler/firing/committing/handed-over.js";
import type { LoadedJob } from "../../src/scheduler/firing/loading/jobs.js";
import { Batch } from "../../src/scheduler/firing/planning/batch.js";
import { Planner } from "../../src/scheduler/firing/planning/planner.js";
import { CANCELLED } from "../../src/store/runs/open.js";

const FIRST = Date.parse("2100-01-01T00:00:00Z");
const AHEAD = 30;
const JOB_ID = 1000;
const NOTHING = { jobs: [], runs: [], bounds: [], nearJobIds: [], journal: [] };

/** As the loader gives a job that fires each second from FIRST. */
function loadedJob(input: Partial<JobInput>): LoadedJob {
  const parsed = jobSchema.parse({ name: "work", triggers: [{ every: "1s", startAt: new Date(FIRST) }], ...input });
  const definition = { ...parsed, triggers: nameTriggers(parsed.triggers, []) };
  const names = { job_group: "default", name: "work", pool: "default", task: "work" };
  const times = {
    next_at: FIRST,
    wake_at: FIRST,
    anchor: FIRST,
    last_at: null,
    resumed_at: null,
    excused_through: null,
  };
  const trigger = {
    job_id: JOB_ID,
    number: 1,
    name: "every",
    version: 1,
    ordinal: 0,
    paused: 0,
    restart: null,
    error: null,
  };
  return {
    id: JOB_ID,
    row: { id: JOB_ID, ...names, version: 1, definition: JSON.stringify(definition), state: null, state_fence: null },
    definition,
    triggers: [{ ...trigger, ...times }],
    calendars: new Map(),
    dependents: undefined,
  };
}

/** A planner with one such job and one executor. Times are milliseconds since FIRST. */
function plannerWith(input: Partial<JobInput>) {
  const able = { pool: "default", tasks: new Set(["work"]), window: 9, channel: pipe()[0] };
  const peer = Object.assign(new Peer("executor"), able);
  const peers = new Map([[peer.id, peer]]);
  const planner = new Planner({ peers, peer: () => peer, shun: () => {} });
  planner.setShards([{ id: shardOf(JOB_ID), epoch: 1, fence_limit: 0 }], 0);
  planner.moveHorizon(Infinity, Infinity);
  const load = (job: LoadedJob, time = 0) => planner.refresh({ ...NOTHING, jobs: [job] }, FIRST + time);
  load(loadedJob(input));

  /** Plans a batch, takes it as committed, and gives its runs. */
  const plan = (time: number) => {
    planner.startDueWork(FIRST + time, 10, AHEAD);
    const batch = planner.takeBatch();
    if (!batch) return [];
    planner.batchCommitted(batch, { losers: new Set(), errorsSaved: true });
    planner.batchDone(batch);
    return batch.runs.map(({ row, detail }) => `${row.scheduled_at - FIRST} ${detail?.stop ?? row.state}`);
  };
  const reportSuccess = (time: number) => {
    const [run] = planner.cache.jobs.get(JOB_ID)!.holders;
    planner.reports.add(peer, { type: "successes", work: [run!.row.shard, run!.row.fence!, 0, 0] }, FIRST + time);
  };
  return {
    planner,
    peer,
    peers,
    plan,
    load,
    reportSuccess,
    applyReports: (time: number) => planner.applyReports(FIRST + time),
  };
}

describe("with a run under way", () => {
  function running(overlap: "skip" | "replace") {
    const planner = plannerWith({ overlap });
    expect(planner.plan(0)).toEqual(["0 running"]);
    return planner;
  }

  it.each(["skip", "replace"] as const)("lets it end just before the next instant, under %s", (overlap) => {
    const { plan, reportSuccess, applyReports } = running(overlap);
    expect(plan(980)).toEqual([]);
    reportSuccess(990);
    applyReports(995);
    expect(plan(1000)).toEqual(["0 succeeded", "1000 running"]);
  });

  it.each([
    ["skip", "1000 skipped"],
    ["replace", "0 cancelled"],
  ] as const)("applies %s at the instant, and no sooner", (overlap, outcome) => {
    const { plan } = running(overlap);
    expect([plan(980), plan(999), plan(1000)]).toEqual([[], [], [outcome]]);
  });

  it("skips nothing for a run whose result waits behind a burst", () => {
    const { plan, reportSuccess, applyReports } = running("skip");
    reportSuccess(5);
    expect(plan(1000)).toEqual([]);
    applyReports(1500);
    expect(plan(1500)).toEqual(["0 succeeded", "1000 running"]);
  });
});

it("fires nothing for a job that was deleted between the reads of its triggers and of its row", () => {
  const { plan, load } = plannerWith({ overlap: "skip" });
  expect(plan(0)).toEqual(["0 running"]);
  const { triggers, row, ...rest } = loadedJob({});
  const fired = { ...triggers[0]!, ordinal: 1, next_at: FIRST + 1000 };
  load({ ...rest, triggers: [fired], row: { ...row!, definition: null }, definition: undefined }, 500);
  expect(plan(1000)).toEqual([]);
});

it("looks at each waiting run of a `replace` job only a few times, however many wait", () => {
  const { planner, plan, reportSuccess, applyReports } = plannerWith({ overlap: "replace", triggers: [] });
  const job = { ...loadedJob({ overlap: "replace", triggers: [] }), triggers: [] };
  const subject = { job_group: "default", job_name: "work", trigger_name: null, pool: "default", task: "work" };
  const runs = Array.from({ length: 200 }, () => rowToSave(createRun(uniqueRunId(JOB_ID, FIRST), subject, FIRST)));
  planner.refresh({ ...NOTHING, jobs: [job], runs }, FIRST);
  const rechecks = vi.spyOn(planner.cache.queue, "recheck");
  for (let time = 0; time < runs.length; time++) {
    while (plan(time).length > 0 || planner.cache.queue.nextDueAt() < Infinity);
    reportSuccess(time);
    applyReports(time);
  }
  expect(planner.cache.countRuns()).toBe(0);
  expect(rechecks.mock.calls.length).toBeLessThan(5 * runs.length);
});

it("starts and records runs with much data a few at a time, and lets their results wait for no burst", () => {
  const { planner, peer, plan, applyReports } = plannerWith({ overlap: "allow", triggers: [] });
  const job = { ...loadedJob({ overlap: "allow", triggers: [] }), triggers: [] };
  const subject = { job_group: "default", job_name: "work", trigger_name: null, pool: "default", task: "work" };
  const runs = Array.from({ length: 9 }, () => {
    const run = createRun(uniqueRunId(JOB_ID, FIRST), subject, FIRST);
    addDetail(run, { data: "x".repeat(125_000) });
    return rowToSave(run);
  });
  planner.refresh({ ...NOTHING, jobs: [job], runs }, FIRST);
  expect([plan(0).length, plan(0).length]).toEqual([8, 1]);

  const areUrgent = planner.cache.jobs.get(JOB_ID)!.holders.map(({ row }) => {
    planner.reports.add(peer, { type: "successes", work: [row.shard, row.fence!, 0, 0] }, FIRST);
    return planner.reports.areUrgent;
  });
  expect(areUrgent.indexOf(true)).toBe(7);
  applyReports(1);
  expect([plan(1).length, planner.reports.areUrgent]).toEqual([8, false]);
});

it.each([
  ["fills the batch", 15, undefined],
  ["must be read on", 5, positionAt(FIRST - 1)],
])("fires on time in one pool while the backlog of another %s", (_, count, next) => {
  const { planner, peer, peers, plan } = plannerWith({});
  peers.set("other", Object.assign(new Peer("other"), peer, { id: "other", pool: "other", window: 1000 }));
  const subject = { job_group: "default", job_name: null, trigger_name: null, pool: "other", task: "work" };
  const due = FIRST - 5000;
  const runs = Array.from({ length: count }, () =>
    rowToSave(createRun(uniqueRunId(shardOf(JOB_ID), due), subject, due)),
  );
  planner.refresh({ ...NOTHING, runs, bounds: [[runs[0]!.lane!, next]] }, FIRST);
  expect(plan(0)).toEqual([...Array(Math.min(count, 10)).fill("-5000 running"), "0 running"]);
});

it("keeps no hold on work that has left a queue", () => {
  const queue = new EntryQueue();
  for (const [order, name] of ["taken", "waiting"].entries()) {
    const work: any = { name };
    queue.push((work.entry = { work, dueAt: 0, priority: 0, order, readyAt: 0, cause: undefined }));
  }
  queue.pop();
  expect(inspect(queue, { depth: null }).match(/taken|waiting/g)).toEqual(["waiting"]);
});

it.each(["before", "after"])("lets no result wait behind a burst if it comes %s its job's next instant", (when) => {
  const { planner, plan, reportSuccess, applyReports } = plannerWith({ overlap: "wait" });
  plan(0);
  if (when === "before") reportSuccess(5);
  expect(planner.reports.areUrgent).toBe(false);
  plan(1000);
  if (when === "after") reportSuccess(1005);
  expect(planner.reports.areUrgent).toBe(true);
  applyReports(1010);
  expect([plan(1010), planner.reports.areUrgent]).toEqual([["0 succeeded", "1000 running"], false]);
});

it("stores and acknowledges a result that arrived just before its run was given up by force", () => {
  const { planner, peer, plan, reportSuccess } = plannerWith({ overlap: "skip" });
  plan(0);
  const [run] = planner.cache.shards.get(shardOf(JOB_ID))!.running.values();
  reportSuccess(5);
  planner.refresh({ ...NOTHING, runs: [{ ...run!.row, cancelled: CANCELLED.forced }] }, FIRST + 6);
  planner.applyReports(FIRST + 6);
  expect(planner.takeBatch()!.acks.get(peer)).toMatchObject([{ id: run!.row.id, outcome: "succeeded" }]);
});

describe("beside a batch that is under way", () => {
  /** Two runs of one job and two one-offs are running. Each of their results comes in a message of its own. */
  function running() {
    const { planner, peer, plan } = plannerWith({ overlap: "allow" });
    const subject = { job_group: "default", job_name: null, trigger_name: null, pool: "default", task: "work" };
    const oneOffs = [0, 1].map(() => rowToSave(createRun(uniqueRunId(shardOf(JOB_ID), FIRST), subject, FIRST)));
    planner.refresh({ ...NOTHING, runs: oneOffs }, FIRST);
    expect([...plan(0), ...plan(1000)]).toHaveLength(4);
    const runs = planner.cache.shards.get(shardOf(JOB_ID))!.running.values();
    const [first, second] = runs.filter((run) => run.job);
    const [one, other] = runs.filter((run) => !run.job);
    const report = (...some: typeof runs) => {
      for (const { row } of some)
        planner.reports.add(peer, { type: "successes", work: [row.shard, row.fence!, 0, 0] }, FIRST);
    };
    const takeResults = (least = 1) => {
      planner.applyResultsBesideOthers(FIRST + 1010, least);
      return planner.takeBatch();
    };
    return { planner, peer, first: first!, second: second!, one: one!, other: other!, report, takeResults };
  }

  it("applies results in order, up to the first whose job that batch has", () => {
    const { planner, first, second, one, other, report, takeResults } = running();
    report(first);
    const underWay = takeResults()!;
    report(one, second, other);
    expect(takeResults(2)).toBeUndefined();
    expect(takeResults()!.runs).toEqual([one]);
    expect(takeResults()).toBeUndefined();
    planner.batchDone(underWay);
    expect(takeResults()!.runs).toEqual([second, other]);
  });

  it("applies no result that repeats one in it", () => {
    const { planner, peer, one, report, takeResults } = running();
    const { id, shard, fence } = one.row;
    report(one);
    expect(takeResults()!.runs).toEqual([one]);
    const result = { id, shard, fence: fence!, outcome: "succeeded", ranFor: 0 } as const;
    planner.reports.add(peer, { type: "results", results: [result] }, FIRST);
    expect(takeResults()).toBeUndefined();
  });

  it("applies no result that frees a place under a limit", () => {
    const { one, report, takeResults } = running();
    addDetail(one, { holds: [["bucket"]] });
    report(one);
    expect(takeResults()).toBeUndefined();
  });

  it("deletes no row of the journal, whose results that batch may yet fail to store", () => {
    const { planner, peer, one, other, report, takeResults } = running();
    report(one);
    planner.reports.add(peer, { type: "journal", spentThrough: 1 }, FIRST);
    report(other);
    expect([takeResults()!.runs, takeResults()]).toEqual([[one], undefined]);
  });
});

describe("a run that is in doubt, and is set aside before it is sent,", () => {
  function setAside() {
    const kit = plannerWith({});
    kit.peer.limit = 9;
    kit.plan(0);
    kit.planner.setAside([JOB_ID], new Batch(), FIRST);
    return kit;
  }

  it("counts until the journal says that it never left", () => {
    const { planner, peer, applyReports } = setAside();
    applyReports(10);
    const batch = planner.takeBatch()!;
    expect([peer.inDoubt, batch.journalRows.map(({ body }) => body)]).toEqual([
      1,
      [expect.stringContaining('"returned"')],
    ]);
    planner.batchCommitted(batch, { losers: new Set(), errorsSaved: true });
    expect(peer.inDoubt).toBe(0);
  });

  it("gets no word in the journal once another node may have sent it", () => {
    const { planner, applyReports } = setAside();
    planner.setShards([], 0);
    applyReports(10);
    expect(planner.takeBatch()).toBeUndefined();
  });
});

it("commits results that change no run, so that they stop counting as in doubt", () => {
  const batch = new Batch();
  batch.storeResults({ peer: new Peer("e"), message: { type: "successes", work: [0, 1, 0, 0] }, at: 0, doubts: 1 });
  expect(batch.isEmpty).toBe(false);
});

it("leaves a result in a shard that it gives up to be counted with that shard's other attempts in doubt", () => {
  const { planner, peer, plan, reportSuccess, applyReports } = plannerWith({});
  const handedOver = new HandedOverDoubts();
  peer.limit = 9;
  plan(0);
  reportSuccess(5);
  handedOver.keepThrough([peer], planner.cache.shards, 0, () => planner.setShards([], 0));
  applyReports(10);
  plan(10);
  expect(peer.inDoubt).toBe(1);
  handedOver.expire(0, 60_000);
  expect(peer.inDoubt).toBe(0);
});
