/** A history with its indexes. The checker imports only types from the product, and knows only its guarantees. */
import type { JobInput, Run } from "../../src/index.js";
import {
  type Act,
  type Fault,
  type History,
  type Life,
  NODES,
  type Pair,
  type Span,
  type Violation,
} from "../history.js";

/** How far a node's time may be from the database's. A slow link adds nothing, as a node keeps its best reading. */
const CLOCK_ERROR = 25;
/** The same for a node that has started on a wrong clock, until it has had some time with no slow link to read it over. */
const FIRST_CLOCK_ERROR = 1000;
const TIME_TO_READ_CLOCK = 5000;
/** A run is stored up to this long before its instant, and from then on no edit affects it. */
export const STORED_AHEAD = 30;
/** An executor must be out of every node's reach for 5 s to be dead. Heartbeats blur the start of that. */
const SHORTEST_ABSENCE = 4000;
/** How long after a fault a link may take to stand again. */
const REDIAL = 3000;
export const LONGEST_OUTAGE = 60_000;

export type Attempt = Run["attempts"][number];

export const timeOf = (text: string | null | undefined): number => (text ? Date.parse(text) : NaN);

/** The product's durations, as far as the workload uses them. */
export const millisecondsOf = (text: string): number => Number(/^(\d+)ms$/.exec(text)![1]);

export function groupBy<T, Key>(items: T[], keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return groups;
}

/** When the node could not vouch for the executor. */
function severed(faults: Fault[], [node, executor]: Pair): Span[] {
  const names = (pairs: Pair[]): boolean => pairs.some((pair) => pair[0] === node && pair[1] === executor);
  const relevant = faults.filter((fault) => names(fault.severs) || names(fault.obstructs));
  const spans: Span[] = [];
  let obstructedUntil = 0;
  for (const { from, until, severs } of relevant.sort((a, b) => a.from - b.from)) {
    obstructedUntil = Math.max(obstructedUntil, until + REDIAL);
    const last = spans.at(-1);
    if (last && from <= last.until) last.until = obstructedUntil;
    else if (names(severs)) spans.push({ from, until: obstructedUntil });
  }
  return spans;
}

function intersect(these: Span[], those: Span[]): Span[] {
  return these
    .flatMap((a) => those.map((b) => ({ from: Math.max(a.from, b.from), until: Math.min(a.until, b.until) })))
    .filter(({ from, until }) => until - from >= SHORTEST_ABSENCE);
}

/** When some node may have had only a rough reading of the clock. */
function roughClocks(faults: Fault[]): Span[] {
  const inOrder = faults.toSorted((a, b) => a.from - b.from);
  return inOrder
    .filter(({ kind }) => kind === "skew-node")
    .map(({ from, until, severs }) => {
      let settled = until + TIME_TO_READ_CLOCK;
      for (const fault of inOrder) {
        const slowsIt = fault.kind === "delay-store" && fault.obstructs[0]?.[0] === severs[0]?.[0];
        if (slowsIt && fault.from < settled) settled = Math.max(settled, fault.until + TIME_TO_READ_CLOCK);
      }
      return { from, until: settled };
    });
}

export class Facts {
  readonly violations: Violation[] = [];
  readonly runs: Map<string, Run>;
  readonly lives: Map<string, Life>;
  private readonly runsByJob: Map<string | null, Run[]>;
  private readonly actsByRun: Map<string, Act[]>;
  private readonly actsByExecutor: Map<string, Act[]>;
  private readonly roughClocks: Span[];
  private readonly absences = new Map<string, Span[]>();

  constructor(readonly history: History) {
    this.runs = new Map(history.runs.map((run) => [run.id, run]));
    this.lives = new Map(history.lives.map((life) => [life.id, life]));
    const inOrder = history.runs.toSorted((a, b) => timeOf(a.scheduledAt) - timeOf(b.scheduledAt));
    this.runsByJob = groupBy(inOrder, (run) => run.job);
    this.actsByRun = groupBy(history.acts, (act) => act.runId);
    this.actsByExecutor = groupBy(history.acts, (act) => act.executor);
    this.roughClocks = roughClocks(history.faults);
    for (const { id, slot, node: host, began, ended = Infinity } of history.lives) {
      // Only its own node vouches for an executor that is inside one.
      const perNode = (host === undefined ? NODES : [host]).map((node) => severed(history.faults, [node, slot]));
      this.absences.set(id, perNode.reduce(intersect, [{ from: began, until: ended }]));
    }
  }

  report(kind: Violation["kind"], message: string): void {
    this.violations.push({ kind, message });
  }

  /** In order of their instants. Null gives the one-off work. */
  runsOf(job: string | null): Run[] {
    return this.runsByJob.get(job) ?? [];
  }

  actsOf(run: Run): Act[] {
    return this.actsByRun.get(run.id) ?? [];
  }

  actsOn(executor: string): Act[] {
    return this.actsByExecutor.get(executor) ?? [];
  }

  actOf(run: Run, { fence }: Pick<Attempt, "fence">): Act | undefined {
    return this.actsOf(run).find((act) => act.fence === fence);
  }

  attemptOf(act: Act): Attempt | undefined {
    return this.runs.get(act.runId)?.attempts.find(({ fence }) => fence === act.fence);
  }

  /** When the executor was out of every node's reach for long enough to be given up. */
  absencesOf(executor: string): Span[] {
    return this.absences.get(executor) ?? [];
  }

  policyOf({ job, group }: Run): Partial<JobInput> {
    const { jobs, oneOffPolicies } = this.history;
    return (job === null ? oneOffPolicies[group] : jobs.find(({ name }) => name === job))!;
  }

  /** The length of a span, less the time in which the machine stood still. */
  timeIn({ from, until }: Span): number {
    const stalled = this.history.stalls.map((stall) => Math.min(stall.until, until) - Math.max(stall.from, from));
    return stalled.reduce((left, each) => left - Math.max(0, each), until - from);
  }

  /** Whether someone cancelled it, or its parent. */
  wasCancelled({ id, parent }: Run): boolean {
    return this.history.cancelled.includes(parent?.id ?? id);
  }

  wasRefused(attempt: Attempt | undefined): boolean {
    return attempt?.state === "failed" && attempt.error?.name === "StoreRefused";
  }

  /** The earliest that a time by one clock, a node's or the true one, may be by the other. */
  earliest(time: number): number {
    return time - this.clockErrorAt(time);
  }

  latest(time: number): number {
    return time + this.clockErrorAt(time);
  }

  /** When the task stopped running, by ending or with its process. */
  endOf(act: Act): number {
    return act.end ?? this.lives.get(act.executor)?.ended ?? Infinity;
  }

  /**
   * Whether the nodes may rightly have taken this live executor for dead, with this run on it, by the time `by`. Where
   * a late result has wiped that time from the record, it is at most the length of an outage after the task's end.
   */
  wasCutOff(
    { executor, fence }: Pick<Act, "executor" | "fence">,
    run: Run,
    by = timeOf(run.finishedAt) + LONGEST_OUTAGE,
  ): boolean {
    // A dispatch that was held up may start just after the absence, but no later.
    const { start = 0 } = this.actOf(run, { fence }) ?? {};
    const absences = this.absencesOf(executor).filter(({ until }) => until + REDIAL >= start);
    return intersect(absences, [{ from: timeOf(run.scheduledAt), until: by }]).length > 0;
  }

  private clockErrorAt(time: number): number {
    return this.roughClocks.some(({ from, until }) => from <= time && time <= until) ? FIRST_CLOCK_ERROR : CLOCK_ERROR;
  }
}

export const nameOf = (run: Run): string => `${run.job ?? run.key} ${run.scheduledAt} (${run.id})`;
