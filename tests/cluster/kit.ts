import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { beforeEach, test, type TestAPI, type TestContext, vi } from "vitest";
import { type Api, type JobInput, type SchedulerOptions, startExecutor, task } from "../../src/index.js";
import type { StartExecutorOptions } from "../../src/index.js";
import { SHARDS } from "../../src/model/ids.js";
import { type Extras, launch } from "../../src/node/start.js";
import { historyOf } from "../scheduler/kit.js";
import { startNode } from "../support/process.js";
import { startProxy } from "../support/proxy.js";

export const SECRET = "the secret of the test cluster";
export const SERVERS = { kinds: ["postgres", "mariadb", "mysql"] } as const;

// These tests mostly wait, side by side, and some start servers of their own.
vi.setConfig({ maxConcurrency: 6, testTimeout: 300_000 });

export interface Start {
  runId: string;
  job: string | undefined;
  attempt: number;
  scheduled: number;
  by: string;
  ended: boolean;
  aborted: boolean;
  /** Another run of its job was under way. */
  overlapped: boolean;
}

type Quirks = Extras & {
  /** Leads its store, or the executors that dial it, through a proxy. */
  breakable?: ("store" | "links")[];
};

/** Real nodes and executors in this process, on the real clock, and what their tasks did. */
export class Cluster {
  store = "";
  readonly starts: Start[] = [];
  readonly logged: string[] = [];
  private readonly gates = new Map<string, { opened: Promise<void>; open(): void }>();
  private readonly endings: Record<"faults" | "executors" | "nodes" | "servers", (() => unknown)[]> = {
    faults: [],
    executors: [],
    nodes: [],
    servers: [],
  };

  constructor(private readonly expect: TestContext["expect"]) {}

  /** `data.gate` holds an attempt until `open(gate)` or `open("gate attempt")`. It returns the name of its host. */
  work(by: string, name = "work") {
    return task<any>(name, async ({ runId, job, attempt, scheduledAt, data, signal }) => {
      const overlapped = this.starts.some((each) => job && each.job === job.name && !each.ended);
      const state = { ended: false, aborted: signal.aborted, overlapped };
      const start = { runId, job: job?.name, attempt, scheduled: +scheduledAt, by, ...state };
      this.starts.push(start);
      signal.addEventListener("abort", () => (start.aborted = true));
      if (data.gate) await Promise.race([data.gate, `${data.gate} ${attempt}`].map((each) => this.gate(each).opened));
      if (data.takes) await sleep(data.takes);
      start.ended = true;
      return by;
    });
  }

  open(gate: string) {
    this.gate(gate).open();
  }

  async server<T extends { stop(): Promise<void> }>(starting: Promise<T>): Promise<T> {
    const server = await starting;
    this.endings.servers.push(() => server.stop());
    return server;
  }

  async proxy(port = 0) {
    const proxy = await this.server(startProxy(port));
    this.endings.faults.push(() => proxy.heal());
    return proxy;
  }

  async node(options: SchedulerOptions = {}, { breakable = [], ...extras }: Quirks = {}) {
    const toStore = breakable.includes("store") ? await this.proxy(Number(new URL(this.store).port)) : undefined;
    const links = breakable.includes("links") ? await this.proxy() : undefined;
    const { scheduler, node } = await launch(
      {
        store: toStore?.through(this.store) ?? this.store,
        listen: "127.0.0.1:0",
        advertise: links && `127.0.0.1:${links.port}`,
        secret: SECRET,
        logger: this.logger,
        ...options,
      },
      extras,
    );
    this.endings.nodes.push(() => scheduler.stop());
    links?.retarget(Number(new URL(scheduler.url!).port));
    return {
      ...scheduler,
      url: links?.through(scheduler.url!) ?? scheduler.url!,
      node,
      toStore: toStore!,
      links: links!,
    };
  }

  async executor(by: string, options: Partial<StartExecutorOptions>) {
    const defaults = { tasks: [this.work(by)], secret: SECRET, concurrency: 1000, logger: this.logger };
    const executor = await startExecutor({ ...defaults, ...options });
    this.endings.executors.push(() => executor.stop());
    return executor;
  }

  /** An executor in a process of its own, which prints each start. See the script for its tasks. */
  async remoteExecutor(options: Partial<StartExecutorOptions>) {
    const script = fileURLToPath(new URL("remote-executor.js", import.meta.url));
    const remote = startNode([script, JSON.stringify({ secret: SECRET, ...options })]);
    this.endings.executors.push(() => remote.kill());
    await remote.waitFor(/^ready$/m);
    return remote;
  }

  /**
   * Kills a new executor that has a run in every shard, and resolves when all those runs are lost. By then each shard's
   * owner has had the time, and the occasion, to give up any executor that fell silent before this call.
   */
  async outlastVerdicts(node: Api & { url: string }) {
    const decoy = await this.remoteExecutor({ name: "decoy", scheduler: node.url, concurrency: 1000 });
    await node.runs.schedule("hang", Array(SHARDS).fill({ executor: "decoy" }));
    await this.expect.poll(() => decoy.stdout.match(/started/g)).toHaveLength(SHARDS);
    await decoy.kill();
    const lost = async () => (await node.runs.list({ pool: "decoy", state: "lost", limit: 1000 })).items;
    await this.expect.poll(lost).toHaveLength(SHARDS);
  }

  /** Resolves to the nodes' ids when there are this many, with equal shares. */
  async balanced(api: Api, count: number) {
    const shares = async () => (await api.nodes.list()).map((node) => node.shards.length).filter(Boolean);
    await this.expect.poll(shares).toEqual(Array(count).fill(SHARDS / count));
  }

  /** Resolves when each executor is linked to this many nodes. */
  async linked(api: Api, ...nodeCounts: number[]) {
    const counts = async () => (await api.executors.list()).map((executor) => executor.nodes.length);
    await this.expect.poll(counts).toEqual(nodeCounts);
  }

  /** Starts a run in every shard, each held at the gate. */
  async holdEveryShard(api: Api, gate = "gate") {
    const runs = Array.from({ length: SHARDS }, () => ({ data: { gate }, recover: true }));
    const ids = new Set((await api.runs.schedule("work", runs)).map(({ id }) => id));
    await this.expect.poll(() => this.starts.filter(({ runId }) => ids.has(runId)).length).toBe(SHARDS);
    return ids;
  }

  /** Each of these runs succeeds at its first attempt, its result is recorded, and its task started once. */
  async succeedOnce(api: Api, ids: Set<string>) {
    const read = async () => (await api.runs.list({ limit: 1000, task: "work" })).items.filter(({ id }) => ids.has(id));
    await this.expect.poll(async () => (await read()).filter((run) => run.finishedAt).length).toBe(ids.size);
    const recorded = (await read()).map((run) => `${run.id} ${run.state} ${run.attempt} ${run.result as string}`);
    const done = this.starts.filter(({ runId }) => ids.has(runId));
    this.expect(recorded.sort()).toEqual(done.map(({ runId, by }) => `${runId} succeeded 1 ${by}`).sort());
  }

  /** Resolves when each job has started this many more runs. */
  async keepFiring(jobs: JobInput[], more = 2) {
    const count = (job: JobInput) => this.starts.filter((start) => start.job === job.name).length;
    const goals = jobs.map((job) => count(job) + more);
    await this.expect.poll(() => jobs.filter((job, i) => count(job) < goals[i]!).map(({ name }) => name)).toEqual([]);
  }

  /** Stops jobs made by `tickers`. Each must have run every instant once, one at a time, and recorded it. */
  async firedEachInstantOnce(api: Api, jobs: JobInput[]) {
    await api.groups.pause("tickers");
    await this.expect
      .poll(async () => (await api.runs.list({ group: "tickers", state: ["pending", "running"] })).items)
      .toEqual([]);
    for (const { name } of jobs) {
      const history = await historyOf(api, { group: "tickers", name });
      const first = Date.parse(history[0]!.scheduledAt);
      const instants = history.map((_, i) => first + i * TICK);
      const recorded = history.map((run) => [Date.parse(run.scheduledAt), run.state, run.attempt]);
      this.expect(recorded).toEqual(instants.map((instant) => [instant, "succeeded", 1]));
      const done = this.starts.filter((start) => start.job === name);
      this.expect(done.map((start) => [start.scheduled, start.overlapped])).toEqual(instants.map((at) => [at, false]));
    }
  }

  async stop() {
    for (const gate of this.gates.values()) gate.open();
    this.gate = () => ({ opened: Promise.resolve(), open() {} });
    for (const endings of Object.values(this.endings)) await Promise.all(endings.map(async (end) => end()));
  }

  private get logger() {
    const note = (_: object, message: string) => void this.logged.push(message);
    return { debug() {}, info: note, warn: note, error: note };
  }

  private gate(name: string) {
    let open!: () => void;
    if (!this.gates.has(name)) this.gates.set(name, { opened: new Promise((resolve) => (open = resolve)), open });
    return this.gates.get(name)!;
  }
}

const TICK = 500;

/** Jobs that owe every instant a run of its own. */
export function tickers(count = 8): JobInput[] {
  const triggers = [{ every: `${TICK}ms`, misfire: "all" as const }];
  return Array.from({ length: count }, (_, i) => ({ group: "tickers", name: `tick-${i}`, task: "work", triggers }));
}

/** Each test of a file that imports this gets a cluster, `c`. */
export const it = test as TestAPI<{ c: Cluster }>;

beforeEach<{ c: Cluster }>((context) => {
  const cluster = (context.c = new Cluster(context.expect));
  context.onTestFailed(() => console.error(cluster.logged.join("\n")));
  context.onTestFinished(() => cluster.stop());
});
