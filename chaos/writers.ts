/** What users do for as long as the round lasts. */
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../dist/index.js";
import type { Api, JobInput } from "../src/index.js";
import type { Cluster } from "./cluster.js";
import type { Order } from "./history.js";
import * as jobs from "./jobs.js";
import { gridOf, type Workload } from "./workload.js";

const TENANTS = ["a", "a", "b", "c"];

/** A fire is stored a little ahead of its instant, and a write takes a little time. So this aims at either side. */
function nearNextInstant({ random }: Workload, job: JobInput): Promise<void> {
  const { anchor, period } = gridOf(job.triggers!.at(-1)!)!;
  return sleep(Math.max(0, period - ((Date.now() - anchor) % period) + random.between(-40, 5)));
}

function scheduleWork(workload: Workload): Promise<void>[] {
  const { random, requests } = workload;
  const anyPool = (): string => random.pick(["default", "default", jobs.INSIDE_POOL]);
  return [
    workload.repeat(400, (round) =>
      workload.schedule(`once-${round}`, { takes: 300, fails: 0.2 }, random.between(0, 3000), { pool: anyPool() }),
    ),
    workload.repeat(60_000, () => workload.burst(anyPool())),
    workload.repeat(3000, async (round) => {
      const id = await workload.schedule(`cancelled-${round}`, { takes: 3000, lingers: 100 }, random.between(0, 1000));
      await sleep(random.between(0, 1500));
      requests.cancelled.push(id);
      await workload.write((api) => api.runs.cancel(id));
    }),
    workload.repeat(3000, () =>
      workload.write(async (api) => requests.manualRuns.push((await api.jobs.run("serial-0")).id)),
    ),
  ];
}

/** More work than its limits let through, from both pools, so that the nodes contend for every count. */
function exceedLimits(workload: Workload): Promise<void>[] {
  const { random } = workload;
  const some = (takes: number) =>
    Array.from({ length: random.between(5, 15) }, () => ({ takes, fails: 0.2, tenant: random.pick(TENANTS) }));
  return ["default", jobs.INSIDE_POOL].flatMap((pool) => [
    workload.repeat(3000, () => workload.scheduleMany("limited", "limited", pool, some(600))),
    workload.repeat(3000, () => workload.scheduleMany("act", "metered", pool, some(random.pick([0, 600])))),
  ]);
}

/** Most calls come just as the run that they would replace is starting. Under limits, they also move it to another key. */
function debounce(workload: Workload, task: string): Promise<void> {
  const { random } = workload;
  return workload.repeat(2000, async (round) => {
    for (let revision = 1; revision <= 6; revision++) {
      const at = Date.now() + random.between(100, 600);
      const data = { revision, takes: 50, tenant: random.pick(TENANTS) };
      await workload.replace(task, `debounced-${task}-${round}`, data, at);
      if (random.between(0, 3) > 0) await sleep(Math.max(0, at - Date.now() + random.between(-50, 5)));
    }
  });
}

/** Parents as one-offs and as a job's runs. Some have more children than one message takes, and some are cancelled. */
function startParents(workload: Workload): Promise<void>[] {
  const { random, requests } = workload;
  const policy = jobs.ONE_OFF_POLICIES.default;
  const anyPool = (): string => random.pick(["default", jobs.INSIDE_POOL]);
  const dataFor = (children: number, child: object) => ({
    children,
    child: { executor: anyPool(), ...policy, ...child },
  });
  const few = () => ({
    ...dataFor(random.between(1, 8), { data: { takes: 300, fails: 0.2, tenant: "children" } }),
    task: random.between(0, 5) === 0 ? "limited" : "act",
  });
  const schedule = async (key: string, data: object): Promise<string> => {
    let id = "";
    const run = { key, data, executor: anyPool(), ...policy };
    await workload.write(async (api) => ({ id } = await api.runs.schedule("parent", run)));
    return id;
  };
  return [
    workload.repeat(2000, (round) => schedule(`parent-${round}`, round % 25 === 3 ? dataFor(1100, {}) : few())),
    workload.repeat(10_000, async () => {
      await workload.write((api) => api.jobs.put({ name: "parent", ...policy }));
      await workload.write((api) => api.jobs.run("parent", { data: few() }));
    }),
    workload.repeat(6000, async (round) => {
      // Unless the cancellation reaches them, these children are still waiting at the round's end.
      const id = await schedule(`cancelled-parent-${round}`, dataFor(3, { in: "1d" }));
      await sleep(random.between(0, 1000));
      requests.cancelled.push(id);
      await workload.write((api) => api.runs.cancel(id));
    }),
  ];
}

function editJobs(workload: Workload): Promise<void>[] {
  const { random, requests } = workload;
  const editAtAnInstant = async (job: JobInput) => {
    await nearNextInstant(workload, workload.jobs.get(job.name)!);
    return workload.put([job]);
  };
  return [
    workload.repeat(3000, () => workload.write((api) => api.jobs.put(jobs.STEADY))),
    workload.repeat(4000, (revision) => editAtAnInstant(jobs.rescheduled(revision))),
    workload.repeat(4000, (revision) => editAtAnInstant(jobs.renamed(revision))),
    workload.repeat(4000, async (revision) => {
      requests.revisions.push({ job: "retuned", revision, put: await editAtAnInstant(jobs.retuned(revision)) });
    }),
    workload.repeat(2000, async () => {
      const job = random.pick(jobs.PAUSED);
      await nearNextInstant(workload, job);
      const paused = await workload.write((api) => api.jobs.pause(job.name));
      await sleep(random.between(0, 4000));
      requests.pauses.push({
        job: job.name,
        paused,
        resumed: await workload.write((api) => api.jobs.resume(job.name)),
      });
    }),
  ];
}

/** Has a task give the database a result, or a state to save, that it refuses. */
function spoilValues(workload: Workload): Promise<void> {
  return workload.repeat(10_000, async (round) => {
    if (round % 2 === 1) return workload.schedule(`spoiled-${round}`, { spoils: "result" }, 0);
    const job = workload.random.pick(jobs.SAVERS).name;
    return workload.write((api) => api.jobs.run(job, { data: { spoils: "state" } }));
  });
}

/** An application's transaction, which writes its own row, schedules runs and edits a job. It may fail at any step. */
async function placeOrder(workload: Workload, api: Api, revision: number): Promise<void> {
  const { random, requests, store } = workload;
  const name = `order-${revision}`;
  const order: Order = { name, keys: ["a", "b", "c"].map((letter) => `${name}-${letter}`) };
  const runs = order.keys.map((key) => ({ key, data: { order: name }, ...jobs.ONE_OFF_POLICIES.default }));
  requests.orders.push(order);
  const from = Date.now();
  try {
    await store.inTransaction(async ({ handle: transaction, run }) => {
      await run(`INSERT INTO chaos_orders VALUES ('${name}')`);
      await api.runs.schedule("act", runs, { transaction });
      await api.jobs.put(jobs.ordered(revision, name), { transaction });
      // On SQLite it holds the only write lock.
      await sleep(random.between(0, store.kind === "sqlite" ? 100 : 1500));
      if (random.between(0, 2) === 0) return;
      const sent = (order.commitSent = Date.now());
      await run("COMMIT");
      workload.writes++;
      requests.revisions.push({ job: "ordered", revision, put: { sent, acknowledged: Date.now() } });
    });
  } catch (error) {
    order.error = String(error);
  }
  requests.holds.push({ job: "ordered", how: "locked", from, until: Date.now() });
}

/** Resolves once the jobs are firing, so that the first fault has something to harm. */
export async function startWriters(cluster: Cluster, workload: Workload): Promise<void> {
  await workload.store.prepare();
  const edited = [jobs.rescheduled, jobs.renamed, jobs.retuned, jobs.ordered].map((revise) => revise(0));
  const { acknowledged } = await workload.put([...jobs.STEADY, ...jobs.HELD, ...edited]);
  const application = connect({ store: cluster.store });
  workload.follow([
    ...scheduleWork(workload),
    ...exceedLimits(workload),
    ...["act", "limited"].map((task) => debounce(workload, task)),
    ...startParents(workload),
    ...editJobs(workload),
    spoilValues(workload),
    workload.repeat(3000, (round) => placeOrder(workload, application, round)).finally(() => application.close()),
  ]);
  await workload.firedPast(jobs.SAVERS, acknowledged + 1000, "at the start");
}
