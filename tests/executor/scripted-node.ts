import { readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { Executor, type ExecutorOptions } from "../../src/executor/executor.js";
import type { Channel } from "../../src/link/channel.js";
import type { Dispatch, ExecutorMessage, NodeMessage } from "../../src/link/messages.js";
import { pipe } from "../../src/link/pipe.js";
import { SystemClock } from "../../src/runtime/clock.js";
import { keptLogger, startAcceptor } from "../link/support.js";

function spellOut(message: ExecutorMessage): ExecutorMessage {
  if (message.type !== "successes") return message;
  const results = range(message.work.length / 4, 0).map((i) => {
    const [shard, fence, ranFor, endedAgo] = message.work.slice(4 * i);
    return { id: `r${fence}`, shard, fence, ranFor, endedAgo, outcome: "succeeded" as const };
  });
  return { type: "results", results };
}

/** A node that says what the test tells it to, and keeps what it hears. */
export class ScriptedNode {
  readonly verbatim: ExecutorMessage[] = [];
  /** The same, but with `successes` as the results that they stand for. */
  readonly heard: ExecutorMessage[] = [];
  closed: string | undefined;
  /** Acknowledges each result as it arrives. */
  acknowledging = false;
  private static serial = 0;

  constructor(
    readonly channel: Channel,
    id = "node",
    store = "store",
  ) {
    channel.listen({
      message: (text) => {
        this.verbatim.push(JSON.parse(text));
        const message = spellOut(JSON.parse(text));
        this.heard.push(message);
        if (message.type !== "results" || !this.acknowledging) return;
        this.send({ type: "ack", work: message.results.flatMap(({ shard, fence }) => [shard, fence]) });
      },
      closed: (reason) => (this.closed = reason),
    });
    this.send({ type: "node", id, store });
  }

  all<Type extends ExecutorMessage["type"]>(type: Type) {
    return this.heard.filter((message): message is Extract<ExecutorMessage, { type: Type }> => message.type === type);
  }

  get results() {
    return this.all("results").flatMap(({ results }) => results);
  }

  get outcomes() {
    return this.results.map(({ fence, outcome }) => [fence, outcome]);
  }

  get updates() {
    return this.all("updates").flatMap(({ updates }) => updates);
  }

  get credit() {
    return this.all("credit").at(-1);
  }

  send(message: NodeMessage) {
    this.channel.send(JSON.stringify(message));
  }

  /** The answer also shows that everything sent before has been dealt with. */
  async claim(...epochs: [number, number][]) {
    const serial = ++ScriptedNode.serial;
    this.send({ type: "claim", serial, epochs });
    const answer = () => this.all("claimed").find((each) => each.serial === serial);
    await expect.poll(answer, { interval: 2 }).toBeDefined();
    return answer()!;
  }

  run(task: string, fences: number | number[], more: Partial<Dispatch> = {}) {
    const base = { shard: 0, epoch: 1, attempt: 1, task, group: "default", scheduledAt: 0 };
    this.send({ type: "run", runs: [fences].flat().map((fence) => ({ ...base, id: `r${fence}`, fence, ...more })) });
  }

  async result(fence: number) {
    const find = () => this.results.find((result) => result.fence === fence);
    await expect.poll(find, { interval: 5 }).toBeDefined();
    return find()!;
  }
}

/** An executor, and a node that has claimed its shard 0 at epoch 1. */
export async function setUp(options: Partial<ExecutorOptions> & Pick<ExecutorOptions, "tasks">) {
  const logger = keptLogger();
  const executor = new Executor({ pool: "pool", clock: new SystemClock(), logger, ...options });
  onTestFinished(() => executor.close());
  const link = (id?: string, store?: string) => {
    const [near, far] = pipe();
    executor.attach(far);
    return new ScriptedNode(near, id, store);
  };
  const node = link();
  await node.claim([0, 1]);
  return { executor, node, link, logger };
}

export const range = (count: number, from = 1) => Array.from({ length: count }, (_, i) => from + i);

export const PACKAGE = new URL("../../dist/index.js", import.meta.url).href;

/** A listener that makes a scripted node of each link. */
export async function startScriptedCluster(options: Parameters<typeof startAcceptor>[0] = {}) {
  const nodes: ScriptedNode[] = [];
  const id = crypto.randomUUID();
  const acceptor = await startAcceptor({
    ...options,
    onChannel: (channel) => nodes.push(new ScriptedNode(channel, id)),
  });
  const stop = async () => {
    const closed = acceptor.close();
    for (const node of nodes) node.channel.close("the node is stopping");
    await closed;
  };
  onTestFinished(stop);
  const linked = async (index = 0) => {
    await expect.poll(() => nodes[index]).toBeDefined();
    nodes[index].acknowledging = true;
    await nodes[index].claim([0, 1]);
    return nodes[index];
  };
  return { ...acceptor, nodes, linked, stop };
}

/** An orphan may stay a zombie where nothing reaps it. */
export function isAlive(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}
