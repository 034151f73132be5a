/** The processes of a round, and a proxy on every link between them. */
import { randomBytes } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type Api, connect } from "../dist/index.js";
import { freePort, startNode, type TestProcess } from "../tests/support/process.js";
import { startProxy, type TcpProxy } from "../tests/support/proxy.js";
import * as servers from "../tests/support/servers/index.js";
import { type Act, EXECUTORS, type Life, NODES } from "./history.js";

export const DATABASES = { postgres: servers.startPostgres, mariadb: servers.startMariaDb, mysql: servers.startMySql };
export const REGISTRIES = ["built-in", "zookeeper"] as const;

export interface ClusterOptions {
  database: keyof typeof DATABASES;
  registry: (typeof REGISTRIES)[number];
  /** The build to run. */
  dist: string;
  /** For logs and the tasks' files. */
  folder: string;
}

/** Whatever takes longer than this, with the faults over, is stuck. */
const PATIENCE = 90_000;

const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const proxiesTo = (ports: number[]): Promise<TcpProxy[]> => Promise.all(ports.map(startProxy));

/** Resolves when the test passes. An error counts as a no. */
export async function until(what: string, test: () => Promise<unknown>, interval = 200): Promise<void> {
  let cause: unknown;
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await sleep(interval)) {
    if (await test().catch((error: unknown) => void (cause = error))) return;
  }
  throw new Error(
    `waited ${PATIENCE / 1000} s in vain for ${what}${cause instanceof Error ? `: ${cause.message}` : ""}`,
  );
}

export class Cluster {
  database!: servers.DatabaseServer;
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
  private readonly records = new Map<string, string>();
  private readonly dismissed = new Set<TestProcess>();
  private readonly launched: TestProcess[] = [];
  private readonly env = {
    CARILLON_SECRET: randomBytes(24).toString("hex"),
    CARILLON_ADMIN_TOKEN: randomBytes(24).toString("hex"),
  };
  private store = "";
  private nodePorts: number[] = [];
  private executorPorts: number[] = [];
  private stopped = false;

  constructor(private readonly options: ClusterOptions) {}

  async start(): Promise<void> {
    const { database, registry } = this.options;
    this.database = await DATABASES[database]();
    this.store = await this.database.createDatabase();
    this.zookeeper = registry === "zookeeper" ? await servers.startZooKeeper() : undefined;
    this.nodePorts = await Promise.all(NODES.map(freePort));
    this.executorPorts = await Promise.all(EXECUTORS.map(freePort));
    this.storeLinks = await proxiesTo(NODES.map(() => this.database.port));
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
      const even = nodes.every(({ shards, executors }) => shards.length === 40 && executors === EXECUTORS.length);
      return even && nodes.length === NODES.length;
    });
  }

  /** A node that starts while its store is away exits, and is started again as by any supervisor. */
  startNode(node: number, clockError = 0): Promise<void> {
    const routes = this.zookeeper
      ? EXECUTORS.map((slot) => [this.executorPorts[slot]!, this.links[node]![slot]!.port])
      : [];
    const args = ["scheduler", "--store", this.storeLinks[node]!.through(this.store), "--name", `node-${node}`];
    args.push(
      "--listen",
      `127.0.0.1:${this.nodePorts[node]}`,
      "--max-runs-per-job",
      "100000000",
      ...this.registryFlag(node),
    );
    return until(`node ${node} to start`, async () => {
      const started = (this.nodes[node] = this.launch(`node-${node}`, args, { clockError, routes }));
      await started.waitFor(/Scheduler started/);
      return this.watch(started, `node ${node}`);
    });
  }

  async startExecutor(slot: number): Promise<void> {
    const record = join(this.options.folder, `acts-${this.launched.length}.jsonl`);
    writeFileSync(record, "");
    const routes = this.zookeeper ? [] : NODES.map((node) => [this.nodePorts[node]!, this.links[node]![slot]!.port]);
    const meeting = this.zookeeper
      ? ["--listen", `127.0.0.1:${this.executorPorts[slot]}`, ...this.registryFlag(NODES.length + slot)]
      : ["--scheduler", this.nodePorts.map((port) => `127.0.0.1:${port}`).join()];
    const began = Date.now();
    const args = ["executor", here("tasks.js"), ...meeting];
    const started = (this.executors[slot] = this.launch(`executor-${slot}`, args, { clockError: 0, routes }, record));
    const [, id] = await started.waitFor(/"executor":"(\w+)".*Executor started/);
    const life: Life = { id: id!, slot, began };
    this.lives.push(life);
    this.records.set(life.id, record);
    started.child.once("exit", (_code, signal) =>
      Object.assign(life, { killed: signal !== null, ended: life.ended ?? Date.now() }),
    );
    this.watch(started, `executor ${slot}`);
  }

  async end(process: TestProcess, signal: "SIGKILL" | "SIGTERM"): Promise<void> {
    this.dismissed.add(process);
    const timer = setTimeout(() => process.signal("SIGKILL"), PATIENCE);
    const exit = process.kill(signal);
    // No task goes on after this moment, however late the exit is heard of.
    const life = this.lives.findLast(({ slot }) => this.executors[slot] === process);
    if (life && signal === "SIGKILL") life.ended = Date.now();
    const { code } = await exit;
    clearTimeout(timer);
    if (signal === "SIGTERM" && code !== 0)
      this.onCrash(new Error(`a process did not stop in good order:\n${process.output.slice(-1000)}`));
  }

  acts(): Act[] {
    return [...this.records].flatMap(([executor, file]) => {
      const acts: Act[] = [];
      for (const line of readFileSync(file, "utf8").split("\n").slice(0, -1)) {
        const { number, ...facts } = JSON.parse(line) as Act & { number: number };
        acts[number] = { ...acts[number], ...facts, executor };
      }
      return acts;
    });
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.launched.map((process) => this.end(process, "SIGKILL")));
    const proxies = [this.storeLinks, this.registryLinks, ...this.links].flat();
    await Promise.all([...proxies, this.zookeeper, this.database].map(async (server) => server?.stop()));
  }

  private registryFlag(index: number): string[] {
    return this.zookeeper ? ["--registry", this.registryLinks[index]!.through(this.zookeeper.url)] : [];
  }

  private launch(
    name: string,
    args: string[],
    host: { clockError: number; routes: number[][] },
    record?: string,
  ): TestProcess {
    if (this.stopped) throw new Error("the round is over");
    const CHAOS_HOST = JSON.stringify({ ...host, routes: Object.fromEntries(host.routes) });
    const started = startNode(["--import", here("host.js"), join(this.options.dist, "cli/main.js"), ...args], {
      env: { ...this.env, CHAOS_HOST, CHAOS_RECORD: record },
    });
    started.child.stderr.on("data", (text: string) => appendFileSync(join(this.options.folder, `${name}.log`), text));
    this.launched.push(started);
    return started;
  }

  private watch(process: TestProcess, name: string): true {
    void process.exited.then(({ output }) => {
      if (!this.dismissed.has(process)) this.onCrash(new Error(`${name} crashed:\n${output.slice(-1000)}`));
    });
    return true;
  }
}
