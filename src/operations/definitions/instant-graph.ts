/** The coming instants of jobs that depend on each other, supposing that every run ends as its dependents need. No I/O. */
import type { JobKey } from "../../model/fields.js";
import type { Calendars } from "../../store/jobs/calendars.js";
import { type NamedTrigger, type StoredJob, upstreamsOf } from "../../store/jobs/definitions.js";
import { keyText } from "../../store/jobs/rows.js";
import { contextOf } from "../../store/jobs/triggers.js";
import type { TriggerRow } from "../../store/tables.js";
import { compileSchedule, zoneOf } from "../../time/compile.js";

export interface PlacedJob {
  job: StoredJob;
  rows: TriggerRow[];
}

/** The first instant at or after `from`; Infinity if there is none. */
type Search = (from: number) => number;

/**
 * Schedules that never meet can be followed for ever, so the search for one trigger gives up after this many rounds, in
 * however many layers of the graph. Each passes an instant of the rarest schedule: for daily ones, over ten years.
 */
const MOST_ROUNDS = 5000;

class SearchTooLong extends Error {}

const NEVER: Search = () => Infinity;

const anyOf =
  (searches: Search[]): Search =>
  (from) =>
    Math.min(...searches.map((search) => search(from)));

function allOf(searches: Search[], onRound: () => void): Search {
  return (from) => {
    for (let time = from; ; onRound()) {
      const latest = searches.reduce((next, search) => (next < Infinity ? search(next) : next), time);
      if (latest === time || latest === Infinity || searches.length === 1) return latest;
      time = latest;
    }
  };
}

/** Many paths of a graph lead to one job, and would each ask it the same. */
function remembering(search: Search): Search {
  let asked = Infinity;
  let answer = Infinity;
  return (from) => {
    if (from < asked || from > answer) [asked, answer] = [from, search(from)];
    return answer;
  };
}

export class InstantGraph {
  private readonly searches = new Map<string, Search>();
  private readonly starters = new Map<string, Set<string>>();
  private readonly verdicts = new Map<string, boolean>();
  private roundsLeft = 0;

  /** `jobs` are by key, and have no cycle. */
  constructor(
    private readonly jobs: ReadonlyMap<string, PlacedJob>,
    private readonly calendars: Calendars,
  ) {}

  /** For a trigger that joins runs: whether its jobs have a coming instant in common, or all follow from the runs of one job. */
  canFire(job: StoredJob, trigger: NamedTrigger): boolean {
    const names = this.namedBy(job, trigger);
    const question = JSON.stringify(names);
    let verdict = this.verdicts.get(question);
    verdict ??= this.startersOf(job, trigger).size > 0 || this.findsInstant(this.searchDependent(job, trigger));
    this.verdicts.set(question, verdict);
    return verdict;
  }

  /** Whether none of the trigger's jobs has stopped running by itself. */
  eachHasInstants(job: StoredJob, trigger: NamedTrigger): boolean {
    const repeats = (key: string): boolean => this.jobs.get(key)?.job.triggers.some(({ delay }) => delay) ?? false;
    return this.namedBy(job, trigger).every(
      (key) => this.findsInstant(this.searchJob(key)) || [...this.startersOfJob(key)].some(repeats),
    );
  }

  isUpstream(upstream: JobKey, job: StoredJob): boolean {
    const reached = new Set([keyText(job)]);
    for (const key of reached) {
      const each = this.jobs.get(key)?.job;
      for (const named of each?.triggers.flatMap((trigger) => this.namedBy(each, trigger)) ?? []) reached.add(named);
    }
    return keyText(upstream) !== keyText(job) && reached.has(keyText(upstream));
  }

  private findsInstant(search: Search): boolean {
    this.roundsLeft = MOST_ROUNDS;
    try {
      return search(-Infinity) < Infinity;
    } catch (error) {
      if (error instanceof SearchTooLong) return false;
      throw error;
    }
  }

  private namedBy(job: StoredJob, trigger: NamedTrigger): string[] {
    return [...new Set(upstreamsOf(job.group, trigger).map(keyText))];
  }

  /** The jobs of which a run at any instant, such as one by hand, is enough to set off this trigger. */
  private startersOf(job: StoredJob, trigger: NamedTrigger): Set<string> {
    const sets = this.namedBy(job, trigger).map((key) => this.startersOfJob(key));
    const all = sets.flatMap((set) => [...set]);
    return new Set(trigger.on === "failure" ? all : all.filter((key) => sets.every((set) => set.has(key))));
  }

  private startersOfJob(key: string): Set<string> {
    if (!this.starters.has(key)) {
      const job = this.jobs.get(key)?.job;
      this.starters.set(
        key,
        new Set([key, ...(job?.triggers.flatMap((each) => [...this.startersOf(job, each)]) ?? [])]),
      );
    }
    return this.starters.get(key)!;
  }

  private searchJob(key: string): Search {
    if (!this.searches.has(key)) {
      const placed = this.jobs.get(key);
      const own = placed?.job.triggers.map((trigger) =>
        trigger.dependsOn ? this.searchDependent(placed.job, trigger) : this.searchTimed(trigger, placed.rows),
      );
      this.searches.set(key, remembering(anyOf(own ?? [])));
    }
    return this.searches.get(key)!;
  }

  private searchDependent(job: StoredJob, trigger: NamedTrigger): Search {
    const searches = this.namedBy(job, trigger).map((key) => this.searchJob(key));
    if (trigger.on === "failure") return anyOf(searches);
    const search = allOf(searches, () => {
      if (--this.roundsLeft < 0) throw new SearchTooLong();
    });
    // One that never fires must not use up the rounds of a search that passes through its job.
    return this.findsInstant(search) ? search : NEVER;
  }

  /** A `delay` trigger's instants follow from how long its runs take, so they meet no other's. */
  private searchTimed(trigger: NamedTrigger, rows: TriggerRow[]): Search {
    const row = rows.find(({ name }) => name === trigger.name);
    if (!row || row.next_at === null || row.error !== null || trigger.delay) return NEVER;
    const first = row.next_at;
    const schedule = compileSchedule(trigger, contextOf(row, this.calendars));
    const zone = zoneOf(trigger);
    return (from) => {
      const next = schedule.next(Math.max(from, first) - 1) ?? Infinity;
      // When clocks go forward, a skipped 02:00 fires at 03:00. Meeting once a year by that accident does not count.
      const isAtClockChange = !trigger.at && next < Infinity && zone.periodAt(next).start === next;
      return isAtClockChange ? (schedule.next(next) ?? Infinity) : next;
    };
  }
}
