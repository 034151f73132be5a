/** Carillon's processes, started from dist/ as a user starts them. */
import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Api, connect } from "carillon";
import { CLI, freePort, TestProcess } from "../../tests/support/process.js";
import type { Setting } from "./contender.js";
import { until } from "./time.js";

export const benchFile = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

export const TOKEN = randomBytes(24).toString("hex");
export const SECRET = randomBytes(24).toString("hex");

export interface Node {
  process: TestProcess;
  url: string;
  client: Api;
}

let profiles = 0;

export class Cluster {
  readonly roles: Record<string, number[]> = {};
  private readonly profiled: TestProcess[] = [];

  constructor(private readonly setting: Setting) {}

  startScheduler(store: string, flags: string[] = []): Promise<Node> {
    return this.listening((address) =>
      this.spawn("scheduler", [CLI, "scheduler", "--store", store, "--listen", address, ...flags]),
    );
  }

  startEmbedded(store: string): Promise<Node> {
    const { concurrency } = this.setting.options;
    return this.listening((address) =>
      this.spawn("scheduler", [benchFile("inside/embedded.js"), store, address, String(concurrency)]),
    );
  }

  /** Starts inside/application.js on the peers' Node. `address` is where it listens, or the URL that it calls. */
  startApplication(role: string, store: string, way: string, address: string): TestProcess {
    const args = [benchFile("inside/application.js"), way, address];
    return this.spawn(role, args, { node: this.setting.options.peerNode, store });
  }

  startApplicationNode(role: string, store: string, way: string): Promise<Node> {
    return this.listening((address) => this.startApplication(role, store, way, address));
  }

  /** Resolves when `nodes` nodes have a link to it. */
  async startExecutor(
    node: Omit<Node, "process">,
    { tasks = "inside/tasks.js", tuned = true, nodes = 1 } = {},
  ): Promise<void> {
    const flags = tuned ? ["--concurrency", String(this.setting.options.concurrency)] : [];
    const args = [CLI, "executor", benchFile(tasks), "--name", "default", "--scheduler", node.url, ...flags];
    const executor = this.spawn("executor", args);
    await until("the executor to link", async () => {
      if (!executor.running) throw new Error(`The executor ended:\n${executor.output}`);
      const linked = (await node.client.executors.list()).filter((each) => each.nodes.length === nodes);
      return linked.length === this.roles.executor!.length;
    });
  }

  async toggleProfile(): Promise<void> {
    for (const each of this.profiled.filter(({ running }) => running)) {
      const from = each.output.length;
      each.signal("SIGUSR2");
      await each.waitFor(/profile (started|written)/, { from });
    }
  }

  private async listening(start: (address: string) => TestProcess): Promise<Node> {
    const address = `127.0.0.1:${await freePort()}`;
    const process = start(address);
    await process.waitFor(/listening on/);
    const url = `http://${address}`;
    return { process, url, client: connect({ url, token: TOKEN }) };
  }

  private spawn(
    role: string,
    args: string[],
    { node = process.execPath, store }: { node?: string | undefined; store?: string } = {},
  ): TestProcess {
    const { options, log, defer } = this.setting;
    const profile = options.profile && resolve(options.profile, `${++profiles}-${role}.cpuprofile`);
    if (options.profile) mkdirSync(options.profile, { recursive: true });
    const env = {
      CARILLON_SECRET: SECRET,
      CARILLON_ADMIN_TOKEN: TOKEN,
      BENCH_STORE: store,
      BENCH_FIRES: log.path,
      BENCH_PROFILE: profile,
    };
    const child = new TestProcess(node, profile ? ["--import", benchFile("inside/profiler.js"), ...args] : args, {
      env,
    });
    if (profile) this.profiled.push(child);
    (this.roles[role] ??= []).push(child.pid);
    defer(async () => {
      const crashed = child.child.exitCode !== null && child.child.exitCode !== 0;
      const complaints = child.output.split("\n").filter((line) => crashed || /"level":"(error|fatal)"/.test(line));
      if (complaints.length > 0) console.error(`The ${role} said:\n${complaints.slice(-20).join("\n")}`);
      await child.kill();
    });
    return child;
  }
}
