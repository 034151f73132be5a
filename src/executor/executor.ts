import { hostname } from "node:os";
import { type Channel, sendInBatches } from "../link/channel.js";
import type {
  Credit,
  Dispatch,
  ExecutorMessage,
  Introduction,
  NodeMessage,
  Stop,
  StopReason,
} from "../link/messages.js";
import { randomId } from "../model/ids.js";
import { type Clock, SystemClock } from "../runtime/clock.js";
import type { Logger } from "../runtime/logger.js";
import { Capacity } from "./credit.js";
import { DispatchTable, type Work } from "./dispatch-table.js";
import { NodeLink } from "./node-link.js";
import { Runner, type RunnerOptions } from "./runner.js";
import { Slots } from "./slots.js";

export interface ExecutorOptions extends RunnerOptions {
  pool: string;
  concurrency?: number;
  clock: Clock;
  logger: Logger;
  /** Where nodes can dial it, if it listens. */
  address?: string;
  /** False where another executor puts the jobs that these tasks declare. */
  declares?: boolean;
}

export interface LinkEvents {
  nodes?(addresses: string[]): void;
  closed?(): void;
}

export interface Load {
  running: number;
  queued: number;
  unacknowledged: number;
}

export const DEFAULT_CONCURRENCY = 100;
export const DEFAULT_DRAIN_TIMEOUT = 30_000;

const TICK = 100;
const FIRST_UPDATE = 200;
const UPDATE_EVERY = 500;
/** How long work may wait before its node is made to keep to its window. */
const LONGEST_WAIT = 1000;
/** How long a draining executor waits for tasks that it has aborted, and then for acknowledgements. */
const ABORT_GRACE = 1000;
const DELIVERY_TIMEOUT = 10_000;

/** The executor's side of the protocol, for any number of nodes and whatever carries their channels. */
export class Executor {
  readonly id = randomId();
  /** Attempts that have ended since the start. */
  ended = 0;
  private readonly introduction: Introduction;
  private readonly links = new Set<NodeLink>();
  private readonly dispatches = new DispatchTable();
  private readonly runner: Runner;
  private readonly capacity: Capacity;
  private readonly slots: Slots;
  private readonly ticker: NodeJS.Timeout;
  private turnRequested = false;
  private draining: Promise<void> | undefined;
  private onTurn: (() => void) | undefined;
  private closed = false;

  constructor(private readonly options: ExecutorOptions) {
    const { pool, address, clock, concurrency = DEFAULT_CONCURRENCY, declares = true } = options;
    this.runner = new Runner(options);
    this.capacity = new Capacity(concurrency);
    this.slots = new Slots({
      concurrency,
      clock,
      runner: this.runner,
      requestTurn: () => this.requestTurn(),
      onEnd: (work, { startedAt, endedAt }, report) => {
        this.ended++;
        work.ranFor = endedAt! - startedAt;
        this.capacity.finished(work.ranFor);
        this.dispatches.finish(work, report, endedAt!);
        this.requestTurn();
      },
    });
    this.ticker = setInterval(() => this.tick(), TICK).unref();
    const tasks = [...this.runner.tasks.values()];
    this.introduction = {
      type: "executor",
      id: this.id,
      pool,
      label: `${hostname()}:${process.pid}`,
      address,
      startedAt: Date.now(),
      tasks: tasks.map(({ name }) => name),
      concurrency,
      jobs: tasks.flatMap(({ job }) => (job && declares ? [{ ...job, executor: pool }] : [])),
    };
  }

  /** How many nodes it is linked to. */
  get nodes(): number {
    return [...this.links].filter(({ nodeId }) => nodeId !== undefined).length;
  }

  load(): Load {
    const running = this.slots.running.length;
    return { running, queued: this.dispatches.outstanding - running, unacknowledged: this.dispatches.unacknowledged };
  }

  attach(channel: Channel, events: LinkEvents = {}): void {
    const link = new NodeLink(channel);
    channel.listen({
      message: (text) => this.receive(link, JSON.parse(text) as NodeMessage, events),
      closed: (reason) => {
        this.detach(link, reason);
        events.closed?.();
      },
    });
    if (this.closed) return channel.close("the executor has stopped");
    this.links.add(link);
    link.send(this.introduction);
    link.grant(this.creditFor(link), true);
  }

  /** Reports on running attempts without waiting for the next tick, for a test whose clock stands still. */
  reportNow(): void {
    this.sendUpdates(this.slots.running.filter(({ attempt }) => attempt!.changed));
  }

  /** Refuses new work, finishes what is running within the timeout, delivers the results and closes. */
  drain(timeout = DEFAULT_DRAIN_TIMEOUT): Promise<void> {
    if (this.draining) return this.draining;
    // Deferred, so that `draining` is set before anything is sent.
    this.draining = Promise.resolve().then(() => this.finishWork(timeout));
    for (const link of this.links) link.grant(this.creditFor(link), true);
    for (const work of this.slots.waiting()) this.endUnstarted(work, "returned");
    return this.draining;
  }

  /** Stops at once: running tasks are aborted, and results that have not been sent are lost. */
  close(): void {
    this.closed = true;
    clearInterval(this.ticker);
    for (const link of this.links) this.detach(link, "the executor has stopped");
    for (const work of this.slots.running.slice()) this.slots.abandon(work, "exiting");
    this.runner.close();
    this.onTurn?.();
  }

  private receive(link: NodeLink, message: NodeMessage, events: LinkEvents): void {
    if (message.type === "node") return this.identify(link, message.id, message.store);
    if (!link.shards) throw new Error("the node did not introduce itself");
    // Types that a later version adds are passed over.
    if (message.type === "run") this.accept(link, message.runs);
    else if (message.type === "ack") this.dispatches.acknowledge(link, message.work);
    else if (message.type === "claim") this.claim(link, message.serial, message.epochs);
    else if (message.type === "stop") this.stop(link, message);
    else if (message.type === "nodes") events.nodes?.(message.addresses);
    this.requestTurn();
  }

  private identify(link: NodeLink, nodeId: string, store: string): void {
    for (const older of this.links) {
      if (older !== link && older.nodeId === nodeId) this.detach(older, "the node has a newer link");
    }
    link.nodeId = nodeId;
    link.shards = this.dispatches.shardsOf(store);
    this.options.logger.info({ node: nodeId }, `Linked to the scheduler at ${link.channel.peer}`);
  }

  private detach(link: NodeLink, reason: string): void {
    if (!this.links.delete(link)) return;
    link.channel.close(reason);
    // The node may be gone for good, and whoever adopts its shards may want this work elsewhere.
    for (const work of this.slots.waiting()) if (work.shard.link === link) this.endUnstarted(work, "returned");
    this.dispatches.release(link);
    if (this.closed || link.nodeId === undefined) return;
    this.options.logger.info({ node: link.nodeId }, `The link to ${link.channel.peer} closed: ${reason}`);
  }

  private claim(link: NodeLink, serial: number, epochs: [number, number][]): void {
    const answer: ExecutorMessage = { type: "claimed", serial, holding: [], refused: [] };
    const running: Work[] = [];
    this.flush();
    for (const [number, epoch] of epochs) {
      const shard = this.dispatches.shard(link, number);
      if (!this.dispatches.claim(link, shard, epoch)) {
        answer.refused.push([number, shard.epoch]);
        continue;
      }
      for (const work of shard.work.values()) {
        if (work.dispatch) answer.holding.push([number, work.fence, work.id]);
        if (work.attempt) running.push(work);
        this.dispatches.resend(work);
      }
    }
    this.flush();
    link.send(answer);
    this.sendUpdates(running);
  }

  private accept(link: NodeLink, runs: Dispatch[]): void {
    const now = performance.now();
    for (const dispatch of runs) {
      const work = this.dispatches.admit(link, dispatch, now);
      if (!work) continue;
      if (this.draining) this.endUnstarted(work, "returned");
      else this.slots.enqueue(work);
    }
    this.slots.fill();
  }

  private stop(link: NodeLink, { shard: number, fence, reason, force }: Stop): void {
    const shard = this.dispatches.shard(link, number);
    const work = shard.link === link ? shard.work.get(fence) : undefined;
    if (work?.queued) this.endUnstarted(work, reason);
    else if (work?.attempt && force) this.slots.abandon(work, reason);
    else work?.attempt?.abort(reason);
  }

  private endUnstarted(work: Work, outcome: StopReason | "returned"): void {
    this.dispatches.finish(work, work.plainReport(outcome), this.options.clock.now());
    this.requestTurn();
  }

  private requestTurn(): void {
    if (this.turnRequested) return;
    this.turnRequested = true;
    setImmediate(() => {
      this.turnRequested = false;
      this.flush();
      this.slots.nextTurn();
      this.onTurn?.();
    });
  }

  /** Credit goes first: a node refills as soon as it sees results, and should do so against the new window. */
  private flush(): void {
    const now = this.options.clock.now();
    for (const link of this.links) {
      link.grant(this.creditFor(link), false);
      link.sendResults(now);
    }
  }

  private creditFor(link: NodeLink): Credit {
    const others = this.dispatches.outstanding - link.outstanding;
    if (this.draining) return { type: "credit", window: 0, others, draining: true };
    return { type: "credit", window: this.capacity.window(this.links.size, others), others };
  }

  private tick(): void {
    const now = performance.now();
    this.capacity.tick();
    this.handBackExcess(now);
    this.flush();
    const due = ({ attempt, since, updated }: Work): boolean =>
      attempt!.changed && now - since >= (updated ? UPDATE_EVERY : FIRST_UPDATE);
    this.sendUpdates(this.slots.running.filter(due));
  }

  /** Work that waits here, behind tasks that turned out slow, might start at once on another executor. */
  private handBackExcess(now: number): void {
    const waiting = this.slots.waiting();
    if (now - (waiting[0]?.since ?? now) <= LONGEST_WAIT) return;
    for (const link of this.links) {
      const credit = this.creditFor(link);
      const excess = link.outstanding - credit.window;
      const own = excess > 0 ? waiting.filter((work) => work.shard.link === link) : [];
      if (now - (own[0]?.since ?? now) <= LONGEST_WAIT) continue;
      link.grant(credit, true);
      for (const work of own.slice(-excess)) this.endUnstarted(work, "returned");
    }
  }

  private sendUpdates(running: Work[]): void {
    for (const link of this.links) {
      const own = running.filter((work) => work.shard.link === link);
      const updates = own.map((work) => JSON.stringify(work.takeUpdate()));
      sendInBatches(link.channel, "updates", "updates", updates);
    }
  }

  private async finishWork(timeout: number): Promise<void> {
    const { running } = this.slots;
    const { logger } = this.options;
    await this.until(() => running.length === 0, timeout);
    for (const { attempt } of running) {
      const { id, task } = attempt!.dispatch;
      logger.warn({ runId: id, task }, `Run ${id} of the task "${task}" outlived the drain timeout and is aborted`);
      attempt!.abort("exiting");
    }
    await this.until(() => running.length === 0, ABORT_GRACE);
    for (const work of running.slice()) this.slots.abandon(work, "exiting");
    this.runner.close();
    await this.until(() => this.dispatches.unacknowledged === 0, DELIVERY_TIMEOUT);
    const count = this.dispatches.unacknowledged;
    if (count > 0) logger.warn({ count }, `Exiting with ${count} results that no scheduler has acknowledged`);
    else for (const link of this.links) link.send({ type: "goodbye" });
    this.close();
  }

  /** On real time, whatever the executor's clock: a process must be able to exit under a clock that stands still. */
  private async until(done: () => boolean, timeout: number): Promise<void> {
    if (done() || this.closed) return;
    let cancel: (() => void) | undefined;
    await new Promise<void>((resolve) => {
      cancel = new SystemClock().after(timeout, resolve);
      this.onTurn = () => {
        if (done() || this.closed) resolve();
      };
    });
    cancel?.();
  }
}
