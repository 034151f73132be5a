import { hostname } from "node:os";
import { type Channel, sendInBatches } from "../link/channel.js";
import { WHOLE_LOG_LIMITS } from "../link/log.js";
import type {
  Credit,
  Dispatch,
  ExecutorMessage,
  Introduction,
  NodeMessage,
  Result,
  Stop,
  StopReason,
  Usage,
} from "../link/messages.js";
import { Tunnels } from "../link/tunnels.js";
import { newExecutorId, toHostName } from "../model/ids.js";
import type { Clock } from "../runtime/clock.js";
import type { Logger } from "../runtime/logger.js";
import { clearInterval, performance, setImmediate, setInterval } from "../runtime/timers.js";
import { Capacity } from "./credit.js";
import { DepartedLimits } from "./departed-limits.js";
import { DispatchTable, type Work } from "./dispatch-table.js";
import { Drain } from "./drain.js";
import { divideLimits, NodeLimit } from "./limits.js";
import { NodeLink } from "./node-link.js";
import { AttemptRunner, type RunnerOptions } from "./runner.js";
import { Slots } from "./slots.js";
import { Trial } from "./trial.js";
import { Activity } from "./watchdog/activity.js";

export interface ExecutorOptions extends RunnerOptions {
  pool: string;
  /** This machine's if left out. */
  hostname?: string;
  labels?: string[];
  concurrency?: number;
  clock: Clock;
  logger: Logger;
  /** Where nodes can dial it, if it listens. */
  address?: string;
  /** False where another executor puts the jobs that these tasks declare. */
  declares?: boolean;
  behindGateway?: BehindGateway;
}

/** For an executor with which a gateway speaks for another process. */
export interface BehindGateway extends Pick<AttemptRunner, "run"> {
  introduction: Pick<Introduction, "id" | "label" | "tasks" | "startedAt">;
  /** It has the id of an earlier gateway's executor. It takes no new work, and never returns what it is sent. */
  isInherited: boolean;
  /** Takes the shard and fence of each result that a node has stored, one after the other. */
  onAcknowledged(pairs: number[]): void;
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

/** The executor's side of the protocol, for any number of nodes and whatever carries their channels. */
export class Executor {
  readonly id: string;
  /** Attempts that have ended since the start. */
  ended = 0;
  readonly activity: Activity;
  readonly introduction: Introduction;
  private readonly links = new Set<NodeLink>();
  private readonly dispatches = new DispatchTable();
  private readonly runner: AttemptRunner;
  private readonly capacity: Capacity;
  private readonly slots: Slots;
  private readonly departed = new DepartedLimits();
  private readonly trial = new Trial();
  private readonly drainer: Drain;
  private readonly ticker: NodeJS.Timeout;
  private turnRequested = false;
  private isRefusing: boolean;
  private draining: Promise<void> | undefined;
  private closed = false;

  constructor(private readonly options: ExecutorOptions) {
    const { pool, address, clock, concurrency = DEFAULT_CONCURRENCY, declares = true, behindGateway } = options;
    const host = options.hostname ?? hostname();
    this.id = behindGateway?.introduction.id ?? newExecutorId(toHostName(host));
    this.isRefusing = behindGateway?.isInherited ?? false;
    this.runner = new AttemptRunner(options);
    this.capacity = new Capacity(concurrency);
    this.activity = Activity.forConcurrency(concurrency);
    this.slots = new Slots({
      concurrency,
      activity: this.activity,
      clock,
      runner: behindGateway ?? this.runner,
      requestTurn: () => this.requestTurn(),
      onEnd: (work, { startedAt, endedAt }, report) => {
        this.ended++;
        work.ranFor = endedAt! - startedAt;
        this.capacity.finished(work.ranFor);
        this.dispatches.finish(work, report, endedAt!);
        this.requestTurn();
      },
    });
    this.drainer = new Drain({
      slots: this.slots,
      runner: this.runner,
      dispatches: this.dispatches,
      logger: options.logger,
    });
    this.ticker = setInterval(() => this.tick(), TICK).unref();
    const tasks = [...this.runner.tasks.values()];
    this.introduction = {
      type: "executor",
      id: this.id,
      pool,
      label: `${host}:${process.pid}`,
      labels: options.labels,
      address,
      startedAt: Date.now(),
      tasks: tasks.map(({ name }) => name),
      concurrency,
      wantSchedule: tasks.flatMap(({ name, wantsSchedule }) => (wantsSchedule ? name : [])),
      policies: tasks.flatMap(({ name, policy }) => (policy ? [{ task: name, ...policy }] : [])),
      jobs: declares ? tasks.flatMap(({ job }) => (job ? [{ ...job, executor: pool }] : [])) : undefined,
      ...behindGateway?.introduction,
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
    const tunnels = new Tunnels(channel, (tunnel) => this.attach(tunnel));
    channel.listen({
      message: (text) => {
        const message = JSON.parse(text) as NodeMessage;
        if (message.type === "tunnel") tunnels.receive(message);
        else this.receive(link, message, events);
      },
      closed: (reason) => {
        tunnels.end(reason);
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
    for (const { attempt } of this.slots.running) attempt!.sendLogAgain();
    this.sendUpdates(this.slots.running.filter(({ attempt }) => attempt!.changed));
  }

  /** Refuses new work, finishes what is running within the timeout, delivers the results and closes. */
  drain(timeout = DEFAULT_DRAIN_TIMEOUT): Promise<void> {
    if (this.draining) return this.draining;
    // Deferred, so that `draining` is set before anything is sent.
    this.draining = Promise.resolve().then(() => this.finishWork(timeout));
    this.refuseWork();
    return this.draining;
  }

  /** Returns what is queued, and whatever still arrives. */
  refuseWork(): void {
    this.isRefusing = true;
    for (const link of this.links) link.grant(this.creditFor(link), true);
    this.returnUnstarted(() => true);
  }

  /** Tells the true end of an attempt that was reported as lost. It is sent once, and only its shard's owner heeds it. */
  reportLate(result: Result): void {
    for (const link of this.links) link.send({ type: "results", results: [result] });
  }

  /** Stops at once: running tasks are aborted, and results that have not been sent are lost. */
  close(): void {
    this.closed = true;
    clearInterval(this.ticker);
    for (const link of this.links) this.detach(link, "the executor has stopped");
    this.slots.abandonAll();
    this.runner.close();
    this.drainer.stopWaiting();
  }

  private receive(link: NodeLink, message: NodeMessage, events: LinkEvents): void {
    if (message.type === "node") return this.identify(link, message);
    if (!link.shards) throw new Error("the node did not introduce itself");
    // Types that a later version adds are passed over.
    if (message.type === "run") this.accept(link, message.runs);
    else if (message.type === "ack") this.acknowledge(link, message.work);
    else if (message.type === "logged") this.dispatches.confirmLogs(link, message.work);
    else if (message.type === "answer") this.dispatches.answer(link, message);
    else if (message.type === "claim") this.claim(link, message.serial, message.epochs);
    else if (message.type === "stop") this.stop(link, message);
    else if (message.type === "usage") this.confirmLimit(link, message);
    else if (message.type === "refused") this.options.logger.error({ job: message.job }, message.message);
    else if (message.type === "nodes") events.nodes?.(message.addresses);
    this.requestTurn();
  }

  private identify(link: NodeLink, { id: nodeId, store, limits, logs }: Extract<NodeMessage, { type: "node" }>): void {
    for (const older of this.links) {
      if (older !== link && older.nodeId === nodeId) this.detach(older, "the node has a newer link");
    }
    link.nodeId = nodeId;
    link.limit = limits && new NodeLimit();
    link.logPolicy = { ...(logs ?? WHOLE_LOG_LIMITS), appends: logs !== undefined };
    link.shards = this.dispatches.shardsOf(store);
    this.options.logger.info({ node: nodeId }, `Linked to the scheduler at ${link.channel.peer}`);
  }

  private detach(link: NodeLink, reason: string): void {
    if (!this.links.delete(link)) return;
    link.channel.close(reason);
    // The node may be gone for good, and whoever adopts its shards may want this work elsewhere.
    this.returnUnstarted((work) => work.shard.link === link);
    this.departed.add(link.limit, this.dispatches.release(link), link.shards, performance.now());
    if (this.closed || link.nodeId === undefined) return;
    this.options.logger.info({ node: link.nodeId }, `The link to ${link.channel.peer} closed: ${reason}`);
  }

  private claim(link: NodeLink, serial: number, epochs: [number, number][]): void {
    const answer: ExecutorMessage = { type: "claimed", serial, holding: [], refused: [] };
    const running: Work[] = [];
    this.flush();
    for (const [number, epoch] of epochs) {
      const shard = this.dispatches.shard(link, number);
      if (!this.dispatches.claim(link, shard, epoch, serial)) {
        answer.refused.push([number, shard.epoch]);
        continue;
      }
      for (const work of shard.work.values()) {
        if (work.dispatch) answer.holding.push([number, work.fence, work.id]);
        if (work.attempt) running.push(work);
        this.dispatches.resend(work);
      }
    }
    this.departed.passOnClaimed();
    this.divideLimits();
    this.flush();
    link.send(answer);
    this.sendUpdates(running);
    for (const { attempt } of running) attempt!.questions?.askAgain();
  }

  private accept(link: NodeLink, runs: Dispatch[]): void {
    const now = performance.now();
    for (const dispatch of runs) {
      const work = this.dispatches.admit(link, dispatch, now);
      if (!work) continue;
      if (this.options.behindGateway?.isInherited) this.slots.startNow(work);
      else if (this.isRefusing || !this.enqueue(work)) this.endUnstarted(work, "returned");
    }
    this.slots.fill();
  }

  /** Returns false if it cannot run here now. */
  private enqueue(work: Work): boolean {
    if (!work.dispatch!.trial) {
      this.slots.enqueue(work);
      return true;
    }
    return this.trial.begin(work, () => {
      this.slots.enqueue(work);
      this.slots.fill();
    });
  }

  private acknowledge(link: NodeLink, pairs: number[]): void {
    this.dispatches.acknowledge(link, pairs);
    this.options.behindGateway?.onAcknowledged(pairs);
  }

  private confirmLimit(link: NodeLink, usage: Usage): void {
    link.limit?.confirm(usage, performance.now());
    this.divideLimits();
  }

  private divideLimits(): void {
    const links = [...this.links];
    const unclaimed = links.reduce((left, link) => left - link.outstanding, this.dispatches.outstanding);
    const now = performance.now();
    divideLimits(links, this.introduction.concurrency, Math.max(unclaimed, this.departed.total(links, now)), now);
  }

  private stop(link: NodeLink, { shard: number, fence, reason, force }: Stop): void {
    const shard = this.dispatches.shard(link, number);
    const work = shard.link === link ? shard.work.get(fence) : undefined;
    if (work?.queued) this.endUnstarted(work, reason);
    else if (work?.attempt && force) this.slots.abandon(work, reason);
    else work?.attempt?.abort(reason);
  }

  private returnUnstarted(test: (work: Work) => boolean): void {
    for (const work of [...this.slots.waiting(), ...this.trial.waiting]) {
      if (work.queued && test(work)) this.endUnstarted(work, "returned");
    }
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
      this.drainer.check();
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
    if (this.isRefusing) return { type: "credit", window: 0, others, draining: true };
    const window = this.capacity.window(this.links.size, others);
    const { limit, claimedShards: shards } = link;
    return { type: "credit", window, others, ...(limit && { limit: limit.value, serial: limit.serial, shards }) };
  }

  private tick(): void {
    const now = performance.now();
    this.activity.tick();
    this.capacity.tick();
    this.divideLimits();
    this.handBackExcess(now);
    this.flush();
    const due = ({ attempt, since, updated }: Work): boolean =>
      attempt!.changed && now - since >= (updated ? UPDATE_EVERY : FIRST_UPDATE);
    this.sendUpdates([...this.slots.running.filter(due), ...this.trial.takePassed(this.options.clock.now())]);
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
    const isClean = await this.drainer.finishWork(timeout);
    // Newest first, so that a tunnel comes before the link that carries it, which its node closes at this word.
    if (isClean) for (const link of [...this.links].reverse()) link.send({ type: "goodbye" });
    this.close();
  }
}
