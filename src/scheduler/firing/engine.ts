/**
 * The firing loop. Each pass reads what is new, plans one batch in memory, commits it, and only then speaks to
 * executors. Passes never overlap, and nothing else changes the cache. Any failure ends the term: the cache is
 * dropped, the epochs are raised, and the shards are adopted again like anyone else's, so there is one recovery path.
 */
import type { Services } from "../../operations/calls/operation.js";
import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import type { Database } from "../../store/database.js";
import { endWriters, writersOf } from "../../store/cluster/leases.js";
import type { OpenRunRow } from "../../store/tables.js";
import type { Membership } from "../cluster/membership.js";
import { Ownership } from "../cluster/ownership.js";
import type { Fleet } from "../executors/fleet.js";
import type { Batch } from "./batch.js";
import { type Due, type OpenRun, Shard } from "./cache.js";
import { dispatch } from "./dispatch.js";
import { targetOf } from "./due-queue.js";
import { runErrands } from "./errands.js";
import { Inbox } from "./inbox.js";
import { Intake } from "./intake.js";
import { readStartedRuns } from "./load.js";
import { LEAD, reachOf, runPipeline } from "./pipeline.js";
import { enforceTimeouts } from "./settle.js";
import { Term } from "./term.js";

const FIRES_PER_BATCH = 2000;
const RESULTS_PER_BATCH = 4000;
/** This many results are worth a transaction of their own, beside that of the fires. */
const RESULTS_APART = 400;
/** In a rush, starting on time matters more than book-keeping, so results and parking may wait this long. */
const RUSH_PATIENCE = 3000;
/** A node that is alone hears of its own writes at once, so it polls often only while another may be writing. */
const POLL_OFTEN = 50;
const POLL_SELDOM = 1000;
const AWAIT_CALLERS_COMMIT = 60_000;
const BALANCE_EVERY = 2000;
const BALANCE_ALONE = 10_000;
const CHORES_EVERY = 500;
const UNSERVED_WARNING_AFTER = 3000;
/** Longer than two statements' deadlines, so that a loop whose every commit hangs never looks sound in between. */
const FALTERS_FOR = 25_000;

export interface EngineOptions {
  node: string;
  services: Services;
  fleet: Fleet;
  membership: Membership;
  logger: Logger;
  lookahead: number;
  /** Whether to commit fires ahead of their instants. */
  early: boolean;
  isActive(): boolean;
  /** Given the runs that each batch has written, on the firing path: it must be quick. */
  onCommitted(runs: OpenRun[]): void;
}

interface Holdings {
  term: Term;
  intake: Intake;
  inbox: Inbox;
}

export class Engine {
  /** While set, it does all but fire. For moments only: it does not rest while something is due. */
  withheld = false;
  private readonly writers: Database[];
  private readonly db: Database;
  private readonly ownership: Ownership;
  private loop: Loop | undefined;
  private held: Holdings | undefined;
  private epochFloor = 0;
  private active = false;
  private rushing = false;
  private vigilantUntil = 0;
  /** When the last two failed passes ended, in monotonic time. */
  private failedAt: [number, number] = [-Infinity, -Infinity];
  /** When each duty is next due, in monotonic time. */
  private readonly next = { poll: 0, balance: 0, chores: 0 };
  private warned = new Set<string>();
  private idlers: (() => void)[] = [];

  constructor(private readonly options: EngineOptions) {
    const { node, services, fleet, membership } = options;
    this.writers = writersOf(node).map((owner) => services.db.separate({ size: 1, deadline: 10_000, owner }));
    this.db = this.writers[0]!;
    this.ownership = new Ownership(this.db, node, membership);
    const tell = (peer: Parameters<Inbox["add"]>[0], news: Parameters<Inbox["add"]>[1]): void => {
      this.held?.inbox.add(peer, news, services.now());
      this.loop?.wake();
    };
    fleet.listener = {
      heard: tell,
      unlinked: (peer) => tell(peer, { type: "unlinked" }),
      died: (peer) => tell(peer, { type: "died" }),
      linked: (peer) => this.held?.inbox.claim(peer, [...this.held.term.cache.shards.values()]),
      roomChanged: () => this.loop?.wake(),
      poolChanged: (pool) => {
        this.held?.term.queue.reroute(pool);
        this.loop?.wake();
      },
    };
  }

  get status(): { leased: boolean; shards: number; cachedJobs: number; openRuns: number; nextDueAt: number } {
    const { cache, queue } = this.held?.term ?? {};
    return {
      leased: cache !== undefined,
      shards: cache?.shards.size ?? 0,
      cachedJobs: cache?.jobs.size ?? 0,
      openRuns: cache?.runs.size ?? 0,
      nextDueAt: (this.active && queue?.nextDueAt()) || Infinity,
    };
  }

  /** Two passes have failed lately; one may be a stale connection. A loop that cannot commit still takes a new lease each time. */
  get isFaltering(): boolean {
    return performance.now() - this.failedAt[0] < FALTERS_FOR;
  }

  stranded(): Due[] {
    return this.held?.term.queue.stranded() ?? [];
  }

  /** Resolves once the node has its lease and whatever shards were free. */
  async start(): Promise<void> {
    await this.pass();
    this.loop = new Loop({ duty: "fire", logger: this.options.logger, maxBackoff: 500, pass: () => this.pass() });
  }

  /** Asks for a duty to be done now. */
  hurry(duty: keyof Engine["next"]): void {
    this.next[duty] = 0;
    this.loop?.wake();
  }

  /** Change rows have been committed, or written to a caller's transaction that will commit at a time of its own. */
  expectChanges(when: "now" | "later"): void {
    if (when === "later") this.vigilantUntil = performance.now() + AWAIT_CALLERS_COMMIT;
    this.hurry("poll");
  }

  /** Resolves after a pass that began after this call and left nothing to do at once. */
  idle(): Promise<void> {
    this.hurry("poll");
    this.hurry("chores");
    return new Promise((resolve) => this.idlers.push(resolve));
  }

  /** Stops firing, and records the results that have arrived. The executors give the rest to the next owner. */
  async stop(): Promise<void> {
    await this.loop?.stop();
    this.loop = undefined;
    while (this.held?.inbox.waitingSince !== undefined) {
      this.held.inbox.apply(RESULTS_PER_BATCH);
      await this.commit(this.held);
    }
  }

  async leave(): Promise<void> {
    this.endTerm();
    try {
      await this.ownership.leave();
    } finally {
      await Promise.all(this.writers.map((writer) => writer.close()));
    }
  }

  private async pass(): Promise<number> {
    const idlers = this.idlers.splice(0);
    try {
      const rest = await this.step();
      if (rest > 0) for (const resolve of idlers.splice(0)) resolve();
      return rest;
    } catch (error) {
      this.failedAt = [this.failedAt[1], performance.now()];
      this.endTerm();
      throw error;
    } finally {
      this.idlers.push(...idlers);
    }
  }

  private endTerm(): void {
    this.held?.term.cache.keepShards(() => false);
    this.held = undefined;
  }

  private async beginTerm(): Promise<Holdings> {
    const { node, fleet, services, lookahead } = this.options;
    if (this.writers.some((writer) => writer.abandoned)) await endWriters(services.db, node);
    for (const writer of this.writers) writer.abandoned = false;
    await this.ownership.renew(this.epochFloor);
    this.epochFloor = this.next.balance = 0;
    const term = new Term(fleet, services.now());
    return (this.held = { term, intake: new Intake(term, this.db, lookahead), inbox: new Inbox(term) });
  }

  private isDue(duty: keyof Engine["next"], every: number): boolean {
    const now = performance.now();
    if (now < this.next[duty]) return false;
    this.next[duty] = now + every;
    return true;
  }

  private async step(): Promise<number> {
    const { services } = this.options;
    if (this.active !== this.options.isActive()) {
      this.active = !this.active;
      // What came due on standby must be judged as downtime, not as a wait for room.
      if (this.active) this.endTerm();
      this.next.balance = 0;
    }
    const held = this.held ?? (await this.beginTerm());
    const { term, intake, inbox } = held;
    await this.read(held);

    term.now = services.now();
    if (this.mustSettle(held)) {
      this.epochFloor = inbox.apply(RESULTS_PER_BATCH) ?? 0;
      if (this.epochFloor > 0) throw new Error("an executor has seen a later owner of this node's shards");
      term.parkSome(RESULTS_PER_BATCH);
    }
    if (this.isDue("chores", CHORES_EVERY)) this.doChores(term);
    const results = term.batch.runs.length >= RESULTS_APART ? term.closeBatch() : undefined;
    this.planFires(term);
    const worked = results !== undefined || !term.batch.isEmpty;
    await this.commit(held, results);

    if (worked || this.rushing || intake.isBehind || inbox.waitingSince !== undefined || term.unparkedSince < Infinity)
      return 0;
    const dueIn = this.active ? term.queue.nextDueAt(this.options.early ? LEAD : 0) - services.now() : Infinity;
    return Math.max(0, Math.min(dueIn, Math.max(this.next.poll - performance.now(), this.next.poll && 1)));
  }

  private async read({ term, intake, inbox }: Holdings): Promise<void> {
    const { node, services, membership, logger, fleet } = this.options;
    term.now = services.now();
    intake.moveHorizon(term.now);

    let started: OpenRunRow[] = [];
    const gained = this.isDue("balance", membership.others.size > 0 ? BALANCE_EVERY : BALANCE_ALONE)
      ? await this.balance(term)
      : [];
    if (gained.length > 0) {
      // The answers wait in the inbox until these runs are loaded.
      for (const peer of fleet.linked) inbox.claim(peer, gained);
      started = await readStartedRuns(
        this.db,
        gained.map((shard) => shard.id),
      );
      await term.witness.adopt(this.db, term.cache.shards);
      await intake.restart();
      this.next.poll = 0;
    }
    const othersMayWrite = membership.others.size > 0 || performance.now() < this.vigilantUntil;
    if (this.isDue("poll", othersMayWrite ? POLL_OFTEN : POLL_SELDOM)) {
      const { errands, shardsMoved, more } = await intake.poll(node);
      intake.setAside(await runErrands(errands, { db: this.db, lease: this.ownership.lease, services, logger, fleet }));
      if (shardsMoved) this.hurry("balance");
      if (more || errands.length > 0) this.next.poll = 0;
    }
    if (intake.isBehind) await intake.loadSome(started);
  }

  /** Returns the shards gained. One that has been away and come back has a new epoch, and so is new. */
  private async balance({ cache }: Term): Promise<Shard[]> {
    const { own, unsettled } = await this.ownership.balance(this.active ? "active" : "standby");
    if (unsettled) this.next.balance = Math.min(this.next.balance, performance.now() + POLL_OFTEN);
    const before = cache.shards.size;
    cache.keepShards((shard) => own.some((row) => row.id === shard.id && row.epoch === shard.epoch));
    const gained = own.filter((row) => !cache.shards.has(row.id)).map((row) => new Shard(row.id, row.epoch));
    for (const shard of gained) cache.shards.set(shard.id, shard);
    if (own.length !== before)
      this.options.logger.info({ shards: own.length }, `This node has ${own.length} of the shards`);
    return gained;
  }

  private doChores(term: Term): void {
    enforceTimeouts(term);
    const stuck = term.queue
      .unserved()
      .filter((ticket) => term.now - Math.max(ticket.dueAt, term.began) > UNSERVED_WARNING_AFTER)
      .map((ticket) => targetOf(ticket.item));
    for (const { pool, task } of stuck.filter((target) => !this.warned.has(target.pool))) {
      this.options.logger.warn(
        { pool, task },
        `Work is waiting: no executor in the pool "${pool}" has the task "${task}"`,
      );
    }
    this.warned = new Set(stuck.map((target) => target.pool));
  }

  private planFires(term: Term): void {
    const { early, membership } = this.options;
    // It reaches ahead only from a fire that is at hand, so that fires which are far apart are each committed as late as can be.
    const isAtHand = early && term.queue.nextDueAt(LEAD) <= term.now;
    const reach = isAtHand ? reachOf(membership.others.size + 1) : 0;
    this.rushing = this.active && !this.withheld && this.options.isActive() && dispatch(term, FIRES_PER_BATCH, reach);
  }

  private mustSettle({ term, inbox }: Holdings): boolean {
    return !this.rushing || term.now - Math.min(inbox.waitingSince ?? Infinity, term.unparkedSince) > RUSH_PATIENCE;
  }

  /** Fires go on for as long as `results` takes. */
  private commit(held: Holdings, results?: Batch): Promise<void> {
    const { term, inbox, intake } = held;
    const { services, logger } = this.options;
    const planned = [term.closeBatch(), results ?? []].flat().filter((batch) => !batch.isEmpty);
    return runPipeline(planned, {
      writers: this.writers,
      lease: this.ownership.lease,
      term,
      inbox,
      events: services.events,
      now: services.now,
      logger,
      onCommitted: (runs) => {
        this.options.onCommitted(runs);
        if (runs.some((run) => run.finished && (run.job?.dependents || run.detail?.backfill))) this.next.poll = 0;
      },
      planAhead: () => {
        term.now = services.now();
        // Reading needs the cache and the store to agree, so the pipeline runs dry for it.
        const mustRead = intake.isBehind || performance.now() >= this.next.poll;
        const mayFire = results?.mark.done === false || (!mustRead && !this.mustSettle(held));
        if (this.loop && mayFire) this.planFires(term);
        return !term.batch.isEmpty;
      },
    });
  }
}
