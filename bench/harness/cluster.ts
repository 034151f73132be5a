/** Carillon's processes, started from dist/ as a user starts them. */
import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Api, connect } from "carillon";
import { CLI, freePort, startNode, type TestProcess } from "../../tests/support/process.js";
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
    return this.listening((address) => [CLI, "scheduler", "--store", store, "--listen", address, ...flags]);
  }

  startEmbedded(store: string): Promise<Node> {
    const { concurrency } = this.setting.options;
    return this.listening((address) => [benchFile("inside/embedded.js"), store, address, String(concurrency)]);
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

  private async listening(args: (address: string) => string[]): Promise<Node> {
    const address = `127.0.0.1:${await freePort()}`;
    const process = this.spawn("scheduler", args(address));
    await process.waitFor(/listening on/);
    const url = `http://${address}`;
    return { process, url, client: connect({ url, token: TOKEN }) };
  }

  private spawn(role: string, args: string[]): TestProcess {
    const { options, log, defer } = this.setting;
    const profile = options.profile && resolve(options.profile, `${++profiles}-${role}.cpuprofile`);
    if (options.profile) mkdirSync(options.profile, { recursive: true });
    const env = { CARILLON_SECRET: SECRET, CARILLON_ADMIN_TOKEN: TOKEN, BENCH_FIRES: log.path, BENCH_PROFILE: profile };
    const child = startNode(profile ? ["--import", benchFile("inside/profiler.js"), ...args] : args, { env });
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
