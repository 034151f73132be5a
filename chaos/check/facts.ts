/** A history with its indexes. The checker imports only types from the product, and knows only its guarantees. */
import type { JobInput, Run } from "../../src/index.js";
import { type Act, type Fault, type History, type Life, NODES, type Pair, type Violation } from "../history.js";

/** How far a node's reading of the database's clock may be off, over a slow link. */
export const CLOCK_ERROR = 1000;
/** An executor must be out of every node's reach for 5 s to be dead. Heartbeats blur the start of that. */
const SHORTEST_ABSENCE = 4000;
/** How long after a fault a link may take to stand again. */
const REDIAL = 3000;
const LONGEST_OUTAGE = 60_000;

interface Span {
  from: number;
  until: number;
}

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

export class Facts {
  readonly violations: Violation[] = [];
  readonly runs: Map<string, Run>;
  readonly lives: Map<string, Life>;
  private readonly runsByJob: Map<string | null, Run[]>;
  private readonly actsByRun: Map<string, Act[]>;
  private readonly absences = new Map<string, Span[]>();

  constructor(readonly history: History) {
    this.runs = new Map(history.runs.map((run) => [run.id, run]));
    this.lives = new Map(history.lives.map((life) => [life.id, life]));
    const inOrder = history.runs.toSorted((a, b) => timeOf(a.scheduledAt) - timeOf(b.scheduledAt));
    this.runsByJob = groupBy(inOrder, (run) => run.job);
    this.actsByRun = groupBy(history.acts, (act) => act.runId);
    for (const { id, slot, began, ended = Infinity } of history.lives) {
      const perNode = NODES.map((node) => severed(history.faults, [node, slot]));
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

  policyOf(run: Run): Partial<JobInput> {
    return this.history.jobs.find((job) => job.name === run.job) ?? this.history.oneOffPolicy;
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
    const { start = 0 } = this.actsOf(run).find((act) => act.fence === fence) ?? {};
    const absences = (this.absences.get(executor) ?? []).filter(({ until }) => until + REDIAL >= start);
    return intersect(absences, [{ from: timeOf(run.scheduledAt), until: by }]).length > 0;
  }
}

export const nameOf = (run: Run): string => `${run.job ?? run.key} ${run.scheduledAt} (${run.id})`;
