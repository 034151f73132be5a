/** The processes of a round, and a proxy on every link between them. */
import { randomBytes } from "node:crypto";
import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type Api, connect } from "../dist/index.js";
import { freePort, startNode, type TestProcess } from "../tests/support/process.js";
import { startProxy, type TcpProxy } from "../tests/support/proxy.js";
import * as servers from "../tests/support/servers/index.js";
import {
  type Act,
  CONCURRENCY,
  EXECUTORS,
  INSIDE,
  type Life,
  NODES,
  NODES_WITH_TASKS,
  type StepNote,
} from "./history.js";
import { INSIDE_POOL } from "./jobs.js";

const SERVERS = { postgres: servers.startPostgres, mariadb: servers.startMariaDb, mysql: servers.startMySql };
export const DATABASES = ["postgres", "mariadb", "mysql", "sqlite"] as const;
export const REGISTRIES = ["built-in", "zookeeper"] as const;

export interface ClusterOptions {
  database: (typeof DATABASES)[number];
  registry: (typeof REGISTRIES)[number];
  /** The build to run. */
  dist: string;
  /** For logs and the tasks' files. */
  folder: string;
}

/** Whatever takes longer than this, with the faults over, is stuck. */
const PATIENCE = 90_000;
const RUNS_KEPT = 100_000_000;

const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const proxiesTo = (ports: number[]): Promise<TcpProxy[]> => Promise.all(ports.map(startProxy));

/** Resolves when the test passes. An error counts as a no. */
export async function until(what: string, test: () => Promise<unknown>, interval = 200): Promise<void> {
  let cause: unknown;
  for (let waited = 0; waited < PATIENCE;) {
    const from = Date.now();
    if (await test().catch((error: unknown) => void (cause = error))) return;
    await sleep(interval);
    // One pause of the machine does not use up the patience.
    waited += Math.min(Date.now() - from, PATIENCE / 9);
  }
  throw new Error(
    `waited ${PATIENCE / 1000} s in vain for ${what}${cause instanceof Error ? `: ${cause.message}` : ""}`,
  );
}

/** The last line may be half written. */
const readLines = <Line>(file: string): Line[] =>
  readFileSync(file, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line) as Line);

export class Cluster {
  /** The URL of the store, with no proxy. */
  store = "";
  /** SQLite has no server, and no links to it. */
  database: servers.DatabaseServer | undefined;
  zookeeper: servers.ZooKeeperServer | undefined;
  /** By node. */
  storeLinks: TcpProxy[] = [];
  clients: Api[] = [];
  /** By node, then by executor. */
  links: TcpProxy[][] = [];
  /** The nodes', then the executors'. */
  registryLinks: TcpProxy[] = [];
  readonly nodes: TestProcess[] = [];
  readonly executors: TestProcess[] = [];
  readonly lives: Life[] = [];
  private onCrash!: (error: Error) => void;
  /** Rejects when a process ends unasked, or does not stop in good order. */
  readonly crash = new Promise<never>((_, reject) => (this.onCrash = reject));
  /** The file that each process's tasks write, and its executor. */
  private readonly records = new Map<TestProcess, { file: string; life?: Life }>();
  private readonly dismissed = new Set<TestProcess>();
  private readonly env = {
    CARILLON_SECRET: randomBytes(24).toString("hex"),
    CARILLON_ADMIN_TOKEN: randomBytes(24).toString("hex"),
  };
  private nodePorts: number[] = [];
  private executorPorts: number[] = [];
  private stopped = false;

  constructor(readonly options: ClusterOptions) {}

  async start(): Promise<void> {
    const { database, registry, folder } = this.options;
    this.database = database === "sqlite" ? undefined : await SERVERS[database]();
    this.store = (await this.database?.createDatabase()) ?? `sqlite:${join(folder, "store.db")}`;
    this.zookeeper = registry === "zookeeper" ? await servers.startZooKeeper() : undefined;
    this.nodePorts = await Promise.all(NODES.map(freePort));
    this.executorPorts = await Promise.all(EXECUTORS.map(freePort));
    if (this.database) this.storeLinks = await proxiesTo(NODES.map(() => this.database!.port));
    for (const port of this.nodePorts)
      this.links.push(await proxiesTo(this.zookeeper ? this.executorPorts : EXECUTORS.map(() => port)));
    if (this.zookeeper) this.registryLinks = await proxiesTo([...NODES, ...EXECUTORS].map(() => this.zookeeper!.port));
    this.clients = this.nodePorts.map((port) =>
      connect({ url: `127.0.0.1:${port}`, token: this.env.CARILLON_ADMIN_TOKEN }),
    );
    await Promise.all(NODES.map((node) => this.startNode(node)));
    await Promise.all(EXECUTORS.map((slot) => this.startExecutor(slot)));
    await this.whole();
  }

  /** Resolves when the shards are spread evenly, and every node has a link to every executor. */
  whole(): Promise<void> {
    return until("the cluster to be whole", async () => {
      const nodes = await this.clients[0]!.nodes.list();
      const all = EXECUTORS.length + NODES_WITH_TASKS.length;
      const even = nodes.every(({ shards, executors }) => shards.length === 40 && executors === all);
      return even && nodes.length === NODES.length;
    });
  }

  /** A node that starts while its store is away exits, and is started again as by any supervisor. */
  startNode(node: number, clockError = 0): Promise<void> {
    const routes = this.zookeeper
      ? EXECUTORS.map((slot) => [this.executorPorts[slot]!, this.links[node]![slot]!.port])
      : [];
    const name = `node-${node}`;
    const store = this.storeLinks[node]?.through(this.store) ?? this.store;
    const listen = `127.0.0.1:${this.nodePorts[node]}`;
    const hasTasks = NODES_WITH_TASKS.includes(node);
    const options = { name, store, listen, registry: this.registryFlag(node)[1], pool: INSIDE_POOL };
    const limits = { concurrency: CONCURRENCY, retention: { maxRunsPerJob: RUNS_KEPT } };
    const flags = ["--name", name, "--store", store, "--listen", listen, "--max-runs-per-job", String(RUNS_KEPT)];
    const args = hasTasks
      ? [here("node.js"), this.options.dist, JSON.stringify({ ...options, ...limits })]
      : [this.cli, "scheduler", ...flags, ...this.registryFlag(node)];
    return until(`node ${node} to start`, async () => {
      const started = (this.nodes[node] = this.launch(name, args, { clockError, routes }));
      // A node links to its own executor before it does to another node's.
      const ownExecutor = new RegExp(`"executor":"([^"]+)".*joined the pool ${INSIDE_POOL}`);
      if (hasTasks) await this.noteLife(started, ownExecutor, { slot: INSIDE, node });
      await started.waitFor(/Scheduler started/);
      return this.watch(started, `node ${node}`);
    });
  }

  async startExecutor(slot: number): Promise<void> {
    const routes = this.zookeeper ? [] : NODES.map((node) => [this.nodePorts[node]!, this.links[node]![slot]!.port]);
    const meeting = this.zookeeper
      ? ["--listen", `127.0.0.1:${this.executorPorts[slot]}`, ...this.registryFlag(NODES.length + slot)]
      : ["--scheduler", this.nodePorts.map((port) => `127.0.0.1:${port}`).join()];
    const args = [this.cli, "executor", here("tasks.js"), "--concurrency", String(CONCURRENCY), ...meeting];
    const started = (this.executors[slot] = this.launch(`executor-${slot}`, args, { clockError: 0, routes }));
    await this.noteLife(started, /"executor":"([^"]+)".*Executor started/, { slot });
    this.watch(started, `executor ${slot}`);
  }

  async end(process: TestProcess, signal: "SIGKILL" | "SIGTERM"): Promise<void> {
    this.dismiss(process);
    const timer = setTimeout(() => process.signal("SIGKILL"), PATIENCE);
    const exit = process.kill(signal);
    // No task goes on after this moment, however late the exit is heard of.
    const { life } = this.records.get(process)!;
    if (life && signal === "SIGKILL") life.ended ??= Date.now();
    const { code } = await exit;
    clearTimeout(timer);
    if (signal === "SIGTERM" && code !== 0)
      this.onCrash(new Error(`a process did not stop in good order:\n${process.output.slice(-1000)}`));
  }

  /** From now on its end is no crash. */
  dismiss(process: TestProcess): void {
    this.dismissed.add(process);
  }

  /** How much its tasks have written so far. */
  bytesRecordedBy(process: TestProcess): number {
    return statSync(this.records.get(process)!.file).size;
  }

  acts(): Act[] {
    return [...this.records.values()].flatMap(({ file, life }) => {
      const acts: Act[] = [];
      for (const { number, ...facts } of readLines<Act & { number?: number }>(file))
        if (number !== undefined) acts[number] = { ...acts[number], ...facts, executor: life!.id };
      return acts;
    });
  }

  stepNotes(): StepNote[] {
    return [...this.records.values()].flatMap(({ file }) => readLines<StepNote>(file).filter(({ did }) => did));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all([...this.records.keys()].map((process) => this.end(process, "SIGKILL")));
    const proxies = [this.storeLinks, this.registryLinks, ...this.links].flat();
    await Promise.all([...proxies, this.zookeeper, this.database].map(async (server) => server?.stop()));
  }

  private registryFlag(index: number): string[] {
    return this.zookeeper ? ["--registry", this.registryLinks[index]!.through(this.zookeeper.url)] : [];
  }

  private get cli(): string {
    return join(this.options.dist, "cli/main.js");
  }

  private launch(name: string, args: string[], host: { clockError: number; routes: number[][] }): TestProcess {
    if (this.stopped) throw new Error("the round is over");
    const { folder } = this.options;
    const file = join(folder, `acts-${this.records.size}.jsonl`);
    writeFileSync(file, "");
    const CHAOS_HOST = JSON.stringify({ ...host, routes: Object.fromEntries(host.routes) });
    const started = startNode(["--import", here("host.js"), ...args], {
      env: { ...this.env, CHAOS_HOST, CHAOS_NAME: name, CHAOS_RECORD: file },
    });
    started.child.stderr.on("data", (text: string) => appendFileSync(join(folder, `${name}.log`), text));
    this.records.set(started, { file });
    return started;
  }

  /** `line` is that of the process's log which gives its executor's id. */
  private async noteLife(process: TestProcess, line: RegExp, place: Pick<Life, "slot" | "node">): Promise<void> {
    const began = Date.now();
    const [, id] = await process.waitFor(line);
    const life: Life = { id: id!, ...place, began };
    this.lives.push(life);
    this.records.get(process)!.life = life;
    void process.exited.then(({ code }) =>
      Object.assign(life, { killed: code !== 0, ended: life.ended ?? Date.now() }),
    );
  }

  private watch(process: TestProcess, name: string): true {
    void process.exited.then(({ output, code, signal }) => {
      if (!this.dismissed.has(process))
        this.onCrash(new Error(`${name} crashed (${signal ?? code}):\n${output.slice(-1000)}`));
    });
    return true;
  }
}
