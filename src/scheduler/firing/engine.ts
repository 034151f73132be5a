/**
 * The firing loop. Each pass loads what is new, plans a batch in memory, commits it, and only then tells executors.
 *
 * Invariants:
 * 1. The database is the truth. The cache can be thrown away at any moment, and nothing is lost.
 * 2. Only a shard's owner fires its triggers and changes its open runs. Each of its transactions locks its lease, and a
 *    takeover deletes that lease first, so no write of an earlier owner can commit after the takeover.
 * 3. A fire is a compare-and-set on its trigger's row, in the transaction that stores its run. So an instant has exactly
 *    one record, and a fire that races an edit or a pause loses.
 * 4. Nothing is said to an executor before it is committed, and an executor keeps each result until that is committed.
 * 5. The store is read into the cache only while no batch is under way, and batches under way never share a job.
 * 6. There is one way to recover. After any failure the node drops its cache, takes a new lease and higher epochs, and
 *    adopts its own shards as it would a dead node's. Where one job's row is locked or refused, it drops that job alone.
 */
import { isFinished } from "../../runs/lifecycle.js";
import { Loop } from "../../runtime/loop.js";
import { performance } from "../../runtime/timers.js";
import { endWriters, writersOf } from "../../store/cluster/leases.js";
import type { Database } from "../../store/database.js";
import type { Visible } from "../../store/notifications.js";
import type { Session } from "../../store/session.js";
import type { Membership } from "../cluster/membership.js";
import { Ownership } from "../cluster/ownership.js";
import type { Peer } from "../executors/peer.js";
import { type Backlog, describeBacklog } from "./cache/backlog.js";
import type { CachedRun } from "./cache/run.js";
import type { CachedWork } from "./cache/work.js";
import { HandedOverDoubts } from "./committing/handed-over.js";
import { type CycleOptions, FiringCycle } from "./cycle.js";
import { NoExecutorLog } from "./no-executor-log.js";
import type { Amendment } from "./planning/amendments.js";
import { StaleEpochError } from "./planning/claims.js";
import type { Leftovers } from "./planning/leftovers.js";
import { POLL_OFTEN, PollTimer } from "./poll-timer.js";

const BALANCE_EVERY = 2000;
const BALANCE_ALONE = 10_000;
const CHORES_EVERY = 500;
/** How long a failed pass counts toward `isFaltering`. It exceeds two statements' deadlines, so that it covers commits that hang. */
const FAILING_FOR = 25_000;
/** How long a failed pass counts toward `isStuck`. A loop that cannot commit fails again within this time. */
const STUCK_FOR = 2000;
/** How long all of a batch waits for one locked row, before that row's job is set aside. */
const LOCK_WAIT = 250;

/** `balance` moves shards, and `chores` enforces timeouts, records long waits and looks at locked rows. */
type Duty = "balance" | "chores";

export interface EngineOptions extends Pick<
  CycleOptions,
  "services" | "recorder" | "fleet" | "clock" | "logger" | "lookahead" | "onCommitted"
> {
  node: string;
  membership: Membership;
  isActive(): boolean;
  /** Called when the node has gained shards, before it fires them. */
  onShardsGained(db: Session, owns: (shard: number) => boolean): Promise<void>;
}

export interface EngineStatus {
  leased: boolean;
  shards: number;
  cachedJobs: number;
  nextDueAt: number;
  /** Since when it has had its present lease; Infinity if it has none. */
  leasedSince: number;
}

/** Whether saving this run has left a change row, which may well be for this node. */
function leavesChangeRow(run: CachedRun): boolean {
  const { job, detail } = run;
  if (detail?.hasSteps) return run.row.state !== "running";
  return Boolean(job?.dependents.length || detail?.backfill || detail?.parent) && isFinished(run);
}

export class Engine {
  /** While set, the loop does everything except start runs. Set it only briefly: the loop spins while work is due. */
  firingSuspended = false;
  private readonly writers: Database[];
  private readonly journalWriter: Database;
  private readonly ownership: Ownership;
  private readonly noExecutorLog: NoExecutorLog;
  private loop: Loop | undefined;
  /** Undefined while the node has no lease that it can trust. */
  private cycle: FiringCycle | undefined;
  private leftovers: Leftovers | undefined;
  private readonly handedOver = new HandedOverDoubts();
  /** An epoch that an executor has seen already. The next lease must put this node's shards above it. */
  private epochToBeat = 0;
  private active = false;
  private stopping = false;
  /** These two are in monotonic time. */
  private readonly nextAt: Record<Duty, number> = { balance: 0, chores: 0 };
  private lastTwoFailures: [number, number] = [-Infinity, -Infinity];
  private readonly polls = new PollTimer();
  private idleWaiters: (() => void)[] = [];

  constructor(private readonly options: EngineOptions) {
    const { node, services, fleet, membership, logger } = options;
    this.writers = writersOf(node).map((owner) =>
      services.db.separate({ size: 1, deadline: 10_000, owner, lockWait: LOCK_WAIT, waitsInTurns: true }),
    );
    this.journalWriter = services.db.separate({ size: 1, deadline: 10_000 });
    this.ownership = new Ownership(this.writers[0]!, node, membership);
    this.noExecutorLog = new NoExecutorLog(logger);
    fleet.listener = {
      heard: (peer, news) => this.cycle?.report(peer, news),
      unlinked: (peer) => this.cycle?.report(peer, { type: "unlinked" }),
      died: (peer) => this.cycle?.report(peer, { type: "died" }),
      linked: (peer) => this.cycle?.planner.executorLinked(peer),
      creditChanged: (peer) => {
        this.handedOver.expire(this.cycle?.planner.cache.shards.size ?? 0, performance.now());
        this.cycle?.sender.serve(peer);
      },
      roomChanged: () => this.loop?.wake(),
      poolChanged: (pool) => {
        this.cycle?.planner.poolChanged(pool);
        this.loop?.wake();
      },
    };
  }

  get status(): EngineStatus {
    const cache = this.cycle?.planner.cache;
    return {
      leased: cache !== undefined,
      shards: cache?.shards.size ?? 0,
      leasedSince: cache?.startedAt ?? Infinity,
      cachedJobs: cache?.jobs.size ?? 0,
      nextDueAt: (this.active && cache?.nextDueAt()) || Infinity,
    };
  }

  /** The number of this node's runs that are running, waiting or soon due. */
  countOpenRuns(): number {
    return this.cycle?.planner.cache.countRuns() ?? 0;
  }

  /** The number of runs that have been committed, and wait for their time or for their executor's limit. */
  get unsentRuns(): number {
    return this.cycle?.sender.waiting ?? 0;
  }

  /** Two passes have failed lately; one alone may be a stale connection. Having a lease does not prove that the loop can commit. */
  get isFaltering(): boolean {
    return performance.now() - this.lastTwoFailures[0] < FAILING_FOR;
  }

  /** Passes are failing one after another, right now. */
  get isStuck(): boolean {
    return performance.now() - this.lastTwoFailures[0] < STUCK_FOR;
  }

  get backlog(): Backlog {
    const cache = this.cycle?.planner.cache;
    return cache ? describeBacklog(cache, this.options.clock.now()) : { shards: [], pools: [] };
  }

  /** All the due work that no executor can run. */
  withoutExecutor(): CachedWork[] {
    const queues = this.cycle?.planner.cache.queue.withoutExecutor() ?? [];
    return queues.flatMap((queue) => queue.all().map((entry) => entry.work));
  }

  /** Resolves once the node has its lease and whatever shards were free. */
  async start(): Promise<void> {
    await this.pass();
    this.loop = new Loop({ duty: "fire", logger: this.options.logger, maxBackoff: 500, pass: () => this.pass() });
  }

  /** Without a lease it is dropped: the next one claims the shards again, and the executor then asks again. */
  amend(peer: Peer, amendment: Amendment): void {
    this.cycle?.report(peer, { type: "amendment", amendment });
  }

  /** Asks for a duty to be done now. */
  hurry(duty: Duty): void {
    this.nextAt[duty] = 0;
    this.loop?.wake();
  }

  /** This process has written change rows. */
  expectChanges(visible: Visible): void {
    if (visible === "now") this.polls.pollNow();
    this.hearOfChanges(visible);
  }

  hearOfChanges(visible: Visible): void {
    this.polls.pollSoon(visible, performance.now());
    this.loop?.wake();
  }

  /** Resolves after a pass that began after this call and left nothing to do at once. */
  idle(): Promise<void> {
    this.polls.pollNow();
    this.hurry("chores");
    return new Promise((resolve) => this.idleWaiters.push(resolve));
  }

  /** Stops firing, and records the results that have arrived. The executors give the rest to the next owner. */
  async stop(): Promise<void> {
    this.stopping = true;
    await this.loop?.stop();
    await this.cycle?.flush();
  }

  async leave(): Promise<void> {
    this.endCycle();
    try {
      await this.ownership.leave();
    } finally {
      await Promise.all([...this.writers, this.journalWriter].map((writer) => writer.close()));
    }
  }

  private async pass(): Promise<number> {
    const idleWaiters = this.idleWaiters.splice(0);
    try {
      const rest = await this.step();
      if (rest > 0) for (const resolve of idleWaiters.splice(0)) resolve();
      return rest;
    } catch (error) {
      if (error instanceof StaleEpochError) this.epochToBeat = error.epochToBeat;
      this.lastTwoFailures = [this.lastTwoFailures[1], performance.now()];
      this.endCycle();
      throw error;
    } finally {
      this.idleWaiters.push(...idleWaiters);
    }
  }

  private endCycle(): void {
    this.leftovers = this.cycle?.end() ?? this.leftovers;
    this.cycle = undefined;
  }

  /** Over a new connection: one that has lain idle may be as dead as theirs, and would hold up firing for a minute. */
  private async endAbandonedWriters(): Promise<void> {
    const { services, node } = this.options;
    const db = services.db.separate({ size: 1, deadline: 3000 });
    await endWriters(db, node).finally(() => db.close());
  }

  private async beginCycle(): Promise<FiringCycle> {
    const { writers, options } = this;
    if (writers.some((writer) => writer.abandoned)) await this.endAbandonedWriters();
    for (const writer of writers) writer.abandoned = false;
    await this.ownership.renew(this.epochToBeat);
    this.epochToBeat = this.nextAt.balance = 0;
    this.noExecutorLog.countFrom(options.clock.now());
    const { leftovers } = this;
    this.leftovers = undefined;
    return (this.cycle = new FiringCycle({
      ...options,
      leftovers,
      handedOver: this.handedOver,
      writers,
      journalWriter: this.journalWriter,
      lease: this.ownership.lease,
      nodes: () => options.membership.others.size + 1,
      mayFire: () => this.active && !this.firingSuspended && !this.stopping && options.isActive(),
      isPollDue: () => performance.now() >= this.polls.nextAt,
      onReport: () => this.loop?.wake(),
      onCommitted: (runs) => {
        options.onCommitted(runs);
        if (runs.some(leavesChangeRow)) this.polls.pollNow();
      },
    }));
  }

  private isDue(duty: Duty, every: number): boolean {
    const now = performance.now();
    if (now < this.nextAt[duty]) return false;
    this.nextAt[duty] = now + every;
    return true;
  }

  /** Resolves to the milliseconds to rest. */
  private async step(): Promise<number> {
    const { clock, membership } = this.options;
    if (this.active !== this.options.isActive()) {
      this.active = !this.active;
      // What came due on standby must count as downtime, not as a wait for room.
      if (this.active) this.endCycle();
      this.nextAt.balance = 0;
    }
    const cycle = this.cycle ?? (await this.beginCycle());
    const isAlone = membership.others.size === 0;
    cycle.moveHorizon();
    if (this.isDue("balance", isAlone ? BALANCE_ALONE : BALANCE_EVERY)) await this.balance(cycle);
    const expectsChanges = this.polls.nextAt === 0;
    if (this.polls.takeIfDue(performance.now(), isAlone)) {
      const { requests, consumed, shardsMoved, more } = await cycle.poll();
      if (isAlone && !expectsChanges && consumed.length > 0) this.polls.pollOften(performance.now());
      if (shardsMoved) this.hurry("balance");
      if (more || requests.length > 0) this.polls.pollNow();
    }
    const doChores = this.isDue("chores", CHORES_EVERY);
    await cycle.load(doChores);

    if (doChores) this.noExecutorLog.check(cycle.planner.cache.queue, clock.now());
    if ((await cycle.planAndCommit(doChores)) || cycle.hasBacklog || this.polls.nextAt === 0) return 0;
    const dueIn = this.active ? cycle.nextCommitAt - clock.now() : Infinity;
    return Math.max(0, Math.min(dueIn, Math.max(this.polls.nextAt - performance.now(), 1)));
  }

  private async balance(cycle: FiringCycle): Promise<void> {
    const { shards } = cycle.planner.cache;
    // Whoever is handed a shard reads the journal at once, and takes back the runs that it has not released.
    await cycle.sender.releaser.pause();
    const { own, unsettled } = await this.ownership.balance(this.active ? "active" : "standby");
    if (unsettled) this.nextAt.balance = Math.min(this.nextAt.balance, performance.now() + POLL_OFTEN);
    if (own.length !== shards.size)
      this.options.logger.info({ shards: own.length }, `This node has ${own.length} of the shards`);
    const hasGained = await cycle.setShards(own);
    cycle.sender.releaser.resume();
    if (!hasGained) return;
    await this.options.onShardsGained(this.writers[0]!, (shard) => shards.has(shard));
    this.polls.pollNow();
  }
}
