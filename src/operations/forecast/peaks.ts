/** Who makes up a peak, and what jitter would do to it. */
import { LIMITS } from "../../model/limits.js";
import { isoTime } from "../../model/run.js";
import type { Pacer } from "../../runtime/pacer.js";
import { SECOND } from "../../time/civil.js";
import { parseDuration } from "../../time/duration.js";
import type { ForecastJob, Span, Stream } from "./read.js";
import { eachStarts, loadAt, type Starts } from "./timeline.js";
import type { Peak } from "./view.js";

const MAIN_JOBS = 5;
const JITTERS = ["5s", "10s", "30s", "1m", "2m", "5m", "10m", "15m", "30m", "1h", "2h", "4h"];
const JITTER_SECONDS = JITTERS.map((text) => parseDuration(text) / SECOND);
/** Jitter places jobs at random, so the busiest second lies about this many standard deviations above the mean. */
const DEVIATIONS = 3;

export const rounded = (value: number): number => Math.round(value * 1000) / 1000;

export function describeJob({ group, name, duration, source }: ForecastJob): Omit<Peak["main"][number], "concurrency"> {
  return { group, name, duration: Math.round(duration), source };
}

/** Gathers one peak's jobs. */
class Tally {
  private readonly main: { job: ForecastJob; concurrency: number }[] = [];
  private jobs = 0;
  private movable = 0;
  private readonly movableNames: Pick<ForecastJob, "group" | "name">[] = [];
  /** The load that would be left in this second under each of the jitters. */
  private readonly spread = JITTERS.map(() => 0);
  /** The part of the pool's mean load that is these jobs'. */
  private ownWork = 0;
  private current = 0;
  private moves = false;

  constructor(readonly cell: number) {}

  add(starts: Starts, movable: boolean): void {
    const load = loadAt(this.cell, starts);
    if (load <= 0) return;
    const { size, seconds, gap } = starts;
    this.current += load;
    this.moves ||= movable && seconds * SECOND < gap;
    // Jitter longer than the time between fires spreads them no further.
    const room = Math.max(1, gap / SECOND);
    for (let i = 0; i < JITTERS.length; i++) {
      this.spread[i]! += movable ? Math.min(load, (size * seconds) / Math.min(JITTER_SECONDS[i]!, room)) : load;
    }
  }

  /** Call after all of a job's starts. `work` is the seconds that it runs for in the whole span. */
  close(job: ForecastJob, work: number): void {
    const { main, current: concurrency } = this;
    if (concurrency === 0) return;
    this.jobs++;
    this.movable += Number(this.moves);
    if (this.moves && this.movable <= LIMITS.page) this.movableNames.push({ group: job.group, name: job.name });
    this.ownWork += work;
    [this.current, this.moves] = [0, false];
    if (main.length === MAIN_JOBS && concurrency <= main.at(-1)!.concurrency) return;
    main.push({ job, concurrency });
    main.sort((a, b) => b.concurrency - a.concurrency).splice(MAIN_JOBS);
  }

  /** The least jitter that brings the peak within capacity or, if it is within already, to a quarter. */
  private jitter(height: number, capacity: number, background: number): Peak["jitter"] {
    const heights = this.spread.map((load) => Math.min(height, background + load + DEVIATIONS * Math.sqrt(load)));
    const target = capacity > 0 && height > capacity ? capacity : height / 4;
    const chosen = heights.findIndex((each) => each <= Math.max(target, 1.1 * heights.at(-1)!));
    if (this.movable < 2 || heights[chosen]! > 0.75 * height) return null;
    return {
      amount: JITTERS[chosen]!,
      jobs: this.movable,
      names: this.movableNames,
      concurrency: rounded(heights[chosen]!),
    };
  }

  view({ from, to }: Span, height: number, capacity: number, allWork: number): Peak {
    return {
      at: isoTime(from + this.cell * SECOND),
      concurrency: rounded(height),
      jobs: this.jobs,
      main: this.main.map(({ job, concurrency }) => ({ ...describeJob(job), concurrency: rounded(concurrency) })),
      jitter: this.jitter(height, capacity, ((allWork - this.ownWork) * SECOND) / (to - from)),
    };
  }
}

export interface PeakSearch {
  /** With each job's together. */
  streams: Stream[];
  span: Span;
  load: Float64Array;
  capacity: number;
  pacer: Pacer;
}

export async function describePeaks(
  cells: number[],
  { streams, span, load, capacity, pacer }: PeakSearch,
): Promise<Peak[]> {
  const tallies = cells.map((cell) => new Tally(cell));
  let [work, allWork] = [0, 0];
  const add = (starts: Starts, { movable }: Stream): void => {
    work += starts.count * starts.size * starts.seconds;
    for (const tally of tallies) tally.add(starts, movable);
  };
  for (let i = 0; i < streams.length; i++) {
    const stream = streams[i]!;
    eachStarts(stream, span, add);
    if (pacer.isDue) await pacer.rest();
    if (streams[i + 1]?.job === stream.job) continue;
    for (const tally of tallies) tally.close(stream.job, work);
    allWork += work;
    work = 0;
  }
  return tallies.map((tally) => tally.view(span, load[tally.cell]!, capacity, allWork));
}
