import type { Introduction } from "../../link/messages.js";
import type { Services } from "../../operations/calls/operation.js";
import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { type ExecutorEnd, findLostExecutors, saveExecutor, saveExecutorEnd } from "../../store/cluster/executors.js";
import { saveTaskLimits } from "../../store/limits/tasks.js";
import type { Membership } from "../cluster/membership.js";
import { readDeclarations } from "./declarations.js";
import { type Complaint, DeclaredJobs, putDeclared, refusalOf } from "./declared-jobs.js";
import { type Fleet, TIME_TO_BE_FOUND } from "./fleet.js";
import type { Peer } from "./peer.js";

/** A declaration that was refused is tried again this often, since a calendar or job that it lacks may have been put. */
const RETRY_EVERY = 60_000;
const REST_WHILE_UNSETTLED = 1000;

export interface RegistrarOptions {
  services: Services;
  logger: Logger;
  fleet: Fleet;
  membership: Membership;
  /** Whether executors in other processes can link to this node. */
  acceptsExecutors: boolean;
  /** True on one node, so that nodes whose views differ for a moment do not undo each other's writes. */
  isInCharge(): boolean;
}

/** Stores what executors say as they connect and how they end, and has the jobs that they declare follow as they come and go. */
export class Registrar {
  private readonly waiting = new Set<Introduction>();
  private readonly ends = new Map<string, ExecutorEnd>();
  private readonly declaredJobs: DeclaredJobs;
  private readonly loop: Loop;
  /** Undefined until the node has started. */
  private startedAt: number | undefined;
  /** The live executors as they were last followed; undefined if they are to be followed again. */
  private followed: string | undefined;
  private retryAt = Infinity;
  /** What the last pass complained of, and to whom, so that each hears it once. */
  private told = new Set<string>();

  constructor(private readonly options: RegistrarOptions) {
    this.declaredJobs = new DeclaredJobs(options.services);
    this.loop = new Loop({ duty: "record an executor", logger: options.logger, pass: () => this.pass() });
  }

  /** Applies the jobs of this process's own executor before anything fires, and throws if one is at fault. */
  async start(own: Introduction | undefined): Promise<void> {
    const { services, membership, acceptsExecutors } = this.options;
    if (own) {
      await this.save(own, throwError);
      const isAlone = !acceptsExecutors && membership.live.length === 0;
      const { complaints } = await this.declaredJobs.follow({ live: [...this.liveExecutors(), own.id], isAlone });
      const ours = complaints.filter(({ executors }) => executors.length === 0 || executors.includes(own.id));
      const fault = ours.find(({ error, executors }) => error && executors.length > 0);
      if (fault) throw fault.error!;
      this.tell(ours);
    }
    this.startedAt = services.now();
  }

  /** For development: puts this executor's jobs whatever others declare, and deletes those that it has dropped. */
  async replaceJobs(own: Introduction): Promise<void> {
    const { pool } = own;
    const { valid } = readDeclarations(own, throwError);
    const puts = valid.map(({ job, hash }) => ({ job, declared: { pool, hash } }));
    this.tell(await putDeclared(this.options.services, pool, puts, true));
  }

  add(introduction: Introduction): void {
    this.ends.delete(introduction.id);
    this.waiting.add(introduction);
    this.loop.wake();
  }

  noteEnd(end: ExecutorEnd): void {
    this.ends.set(end.id, end);
    this.loop.wake();
  }

  /** Called at each heartbeat. It reads nothing from the store unless something has changed. */
  check(): void {
    if (this.isDue() || this.unknownExecutors().length > 0) this.loop.wake();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  /** Those that any node has a link to. One that is draining has no say, as it is on its way out. */
  private liveExecutors(): string[] {
    const { fleet, membership } = this.options;
    const links = [...fleet.report(), ...membership.live.flatMap(({ report }) => report.links)];
    const ids = new Set(links.map(({ id }) => id));
    for (const { id, state } of links) if (state === "draining") ids.delete(id);
    return [...ids].sort();
  }

  /** Those that only adopted runs name, and for which no node has just vouched. */
  private unknownExecutors(): Peer[] {
    return this.options.fleet.awaited.filter((peer) => !peer.everLinked && !peer.recordedLost && peer.unheldFor > 0);
  }

  /** Each new owner of their runs would otherwise wait for them afresh, which a series of restarts could draw out for minutes. */
  private async readVerdicts(): Promise<void> {
    const unknown = this.unknownExecutors();
    const lost = await findLostExecutors(
      this.options.services.db,
      unknown.map(({ id }) => id),
    );
    for (const peer of unknown) peer.recordedLost = lost.includes(peer.id);
  }

  private isDue(): boolean {
    if (this.startedAt === undefined || !this.options.isInCharge()) {
      this.followed = undefined;
      return false;
    }
    return this.followed !== this.liveExecutors().join() || this.options.services.now() >= this.retryAt;
  }

  private async pass(): Promise<number> {
    const { services, membership, acceptsExecutors } = this.options;
    for (const introduction of this.waiting) {
      await this.save(introduction, (name, error) => this.complain(refusalOf(name, error, [introduction.id])));
      this.waiting.delete(introduction);
      this.followed = undefined;
    }
    for (const end of this.ends.values()) {
      await saveExecutorEnd(services.db, end);
      if (this.ends.get(end.id) === end) this.ends.delete(end.id);
    }
    await this.readVerdicts();
    if (!this.isDue()) return RETRY_EVERY;

    const live = this.liveExecutors();
    const upSince = Math.min(this.startedAt!, ...membership.live.map(({ row }) => row.started_at));
    const isStarting = acceptsExecutors && services.now() - upSince < TIME_TO_BE_FOUND;
    const { complaints, isUnsettled } = await this.declaredJobs.follow({
      live,
      frozenBefore: isStarting ? upSince : undefined,
    });
    this.tell(complaints);
    this.followed = live.join();
    const wasRefused = complaints.some(({ error }) => error);
    this.retryAt = services.now() + (isUnsettled ? REST_WHILE_UNSETTLED : wasRefused ? RETRY_EVERY : Infinity);
    return RETRY_EVERY;
  }

  private async save(introduction: Introduction, onInvalid: Parameters<typeof readDeclarations>[1]): Promise<void> {
    const { services } = this.options;
    const { id, pool, label, labels = [], address = null, concurrency, tasks, jobs } = introduction;
    const declarations = jobs && readDeclarations(introduction, onInvalid);
    await saveTaskLimits(services.db, introduction);
    await saveExecutor(services.db, {
      id,
      pool,
      label,
      labels: JSON.stringify(labels),
      address,
      concurrency,
      tasks: JSON.stringify(tasks),
      declarations: declarations ? JSON.stringify(declarations) : null,
      linked_at: services.now(),
    });
  }

  private tell(complaints: Complaint[]): void {
    const earlier = this.told;
    this.told = new Set();
    for (const complaint of complaints) {
      const isNew = (hearer: string): boolean => {
        const key = `${hearer} ${complaint.message}`;
        this.told.add(key);
        return !earlier.has(key);
      };
      const executors = complaint.executors.filter(isNew);
      if (complaint.executors.length > 0 ? executors.length > 0 : isNew("")) this.complain({ ...complaint, executors });
    }
  }

  private complain({ job, message, executors }: Complaint): void {
    const { logger, fleet } = this.options;
    if (executors.length === 0) return logger.warn({ job }, message);
    logger.error({ job, executors }, message);
    // An executor in this process has the same log.
    for (const peer of executors.flatMap((id) => fleet.peers.get(id) ?? []))
      if (!peer.inProcess) peer.send({ type: "refused", job, message });
  }
}

function throwError(_name: string, error: Error): never {
  throw error;
}
