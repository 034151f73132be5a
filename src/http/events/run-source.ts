import type { ClusterEvent } from "../../model/cluster-events.js";
import { type FinishedState, isoTime } from "../../model/run.js";
import type { Services } from "../../operations/calls/operation.js";
import {
  type FinishTime,
  type Outcomes,
  readFinishTimesAndCounts,
  readFinishTimesSince,
  readRunSummaries,
  type RunSummary,
} from "../../store/runs/finished-lately.js";
import { MINUTE } from "../../time/civil.js";
import { LOOKBACK_READS, MOST_PER_READ, READ_EVERY, type Source } from "./sources.js";

/** Finds the runs that have finished since the last read, and says when it has missed one. */
/** Most reads go back over only this many earlier ones. One in every `SWEEP_EVERY` goes back over `LOOKBACK_READS`. */
const SHORT_LOOKBACK_READS = 6;
export const SWEEP_EVERY = 10;
const RUNS_REMEMBERED = 30_000;
/** A run is counted under the minute in which its transaction began, which is never this long before it commits. */
const LONGEST_TRANSACTION = 5 * MINUTE;

/** A run that is retried by hand finishes again under the same id. */
const keyOf = ({ id, finished_at }: FinishTime): string => `${id} ${finished_at}`;

function runEvent(row: RunSummary): ClusterEvent {
  const { id, job_group: group, job_name: job, trigger_name: trigger, pool, task, attempt } = row;
  const times = { scheduledAt: isoTime(row.scheduled_at), finishedAt: isoTime(row.finished_at) };
  const state = row.state as FinishedState;
  return { type: "run:finished", run: { id, group, job, trigger, pool, task, state, ...times, attempt } };
}

/**
 * A run is stored some time after it finished: moments as a rule, but many seconds after a failover. So each read
 * goes back over a stretch that has been read already, and reports the runs that it has not seen. One that is stored
 * later still cannot be found. So each sweep also checks how many were stored, and gives `lagged` if fewer were reported.
 */
export class RunSource implements Source {
  /** When the latest reads began, oldest first. Every run seen that finished since the first is in `seen`. */
  private readTimes: number[] = [];
  private readonly seen = new Map<string, number>();
  private reads = 0;
  /** The store's counts at the latest sweep, and the runs reported since. */
  private storedByMinute = new Map<number, number>();
  private reported = 0;
  /** The next sweep reads the counts from this time on. It never goes back, or an old minute's would seem new. */
  private countsSince = -Infinity;

  constructor(
    private readonly services: Services,
    private readonly outcomes: Outcomes,
  ) {}

  async read(): Promise<ClusterEvent[]> {
    const { db } = this.services;
    const now = this.services.now();
    const first = this.readTimes.length === 0;
    const readTimes = first ? [now - LOOKBACK_READS * READ_EVERY] : this.readTimes;
    const isSweep = this.reads % SWEEP_EVERY === 0;
    const since = isSweep ? readTimes[0]! : (readTimes.at(-SHORT_LOOKBACK_READS) ?? readTimes[0]!);
    const most = first ? RUNS_REMEMBERED : MOST_PER_READ;
    const filter = { outcomes: this.outcomes, since, limit: this.seen.size + most + 1 };
    const { finished, storedByMinute } = isSweep
      ? await readFinishTimesAndCounts(db, filter, first ? now - LONGEST_TRANSACTION : this.countsSince)
      : { finished: await readFinishTimesSince(db, filter), storedByMinute: undefined };
    const fresh = new Map(finished.filter((each) => !this.seen.has(keyOf(each))).map((each) => [keyOf(each), each]));
    if (fresh.size > most) {
      this.readTimes = [now + 1];
      this.forget();
      if (storedByMinute) this.countMissed(storedByMinute, now);
      return first ? [] : [{ type: "lagged" }];
    }

    const ids = first ? [] : [...fresh.values()].map((each) => each.id);
    const rows = await readRunSummaries(db, ids);
    for (const [key, each] of fresh) this.seen.set(key, each.finished_at);
    this.readTimes = [...readTimes, Math.max(now, readTimes.at(-1)!)].slice(-LOOKBACK_READS);
    this.reads++;
    if (isSweep || this.seen.size > RUNS_REMEMBERED) this.forget();
    const events = rows
      .filter((row) => fresh.has(keyOf(row)))
      .sort((a, b) => a.finished_at - b.finished_at)
      .map(runEvent);
    this.reported += events.length;
    if (storedByMinute && this.countMissed(storedByMinute, now) > 0 && !first) events.push({ type: "lagged" });
    return events;
  }

  /** How many runs were stored since the last sweep and not reported. It starts the count for the next one. */
  private countMissed(storedByMinute: Map<number, number>, now: number): number {
    let missed = -this.reported;
    for (const [minute, total] of storedByMinute) missed += total - (this.storedByMinute.get(minute) ?? 0);
    this.storedByMinute = storedByMinute;
    this.reported = 0;
    this.countsSince = Math.max(this.countsSince, now - LONGEST_TRANSACTION);
    return missed;
  }

  /** Forgets runs that no read will meet again. If too many remain, later reads look back less far, to bound memory. */
  private forget(): void {
    for (;;) {
      for (const [key, finishedAt] of this.seen) if (finishedAt < this.readTimes[0]!) this.seen.delete(key);
      if (this.seen.size <= RUNS_REMEMBERED || this.readTimes.length === 1) return;
      this.readTimes.splice(0, Math.ceil(this.readTimes.length / 10));
    }
  }
}
