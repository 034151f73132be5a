import TinyQueue from "tinyqueue";
import type { Pacer } from "../../runtime/pacer.js";
import { describeJob } from "./peaks.js";
import type { ForecastPool } from "./pool.js";
import { type ForecastJob, startsOf, type Stream } from "./read.js";
import type { Forecast } from "./view.js";

const SHOWN = 100;
/** How many of each series' fires are compared with those of the job's other triggers. */
const COMPARED = 50;

interface Overrun {
  job: ForecastJob;
  trigger: string;
  gap: number;
}

/** What is left of one series. */
interface Cursor {
  at: number;
  step: number;
  left: number;
  /** Its stream's place in the job. */
  index: number;
}

/** The first fires of all the streams, earliest first. */
function* firstFires(streams: Stream[]): Generator<[number, Stream]> {
  const cursors = new TinyQueue<Cursor>([], (a, b) => a.at - b.at || a.index - b.index);
  for (const [index, stream] of streams.entries()) {
    for (const series of stream.timetable.series.slice(0, COMPARED)) {
      const { first, step } = startsOf(stream, series);
      cursors.push({ at: first, step, left: Math.min(series.count, COMPARED), index });
    }
  }
  for (let cursor; (cursor = cursors.pop());) {
    yield [cursor.at, streams[cursor.index]!];
    cursor.at += cursor.step;
    if (--cursor.left > 0) cursors.push(cursor);
  }
}

/** The least time from a fire of the job's to its next. */
async function tightest(job: ForecastJob, pacer: Pacer): Promise<Overrun> {
  const least = { job, trigger: "", gap: Infinity };
  const note = (gap: number, { trigger }: Stream): void => {
    if (gap < least.gap) Object.assign(least, { gap, trigger });
  };
  await pacer.each(job.streams, (stream) => {
    for (const { gap } of stream.timetable.series) note(gap, stream);
  });
  if (job.streams.length === 1) return least;
  let previous = -Infinity;
  await pacer.each(firstFires(job.streams), ([at, stream]) => {
    note(at - previous, stream);
    previous = at;
  });
  return least;
}

/**
 * Finds the jobs whose runs outlast the time between their fires. A pool's mean would wrongly include quick jobs, so
 * only those measured on their own runs count.
 */
export async function findOverruns(
  pools: ForecastPool[],
  pacer: Pacer,
): Promise<Pick<Forecast, "overrunning" | "overrunningTotal">> {
  const found: Overrun[] = [];
  let total = 0;
  const keepWorst = (): unknown => found.sort((a, b) => a.gap / a.job.duration - b.gap / b.job.duration).splice(SHOWN);
  for (const { measured } of pools) {
    for (const job of measured) {
      const least = await tightest(job, pacer);
      if (job.duration <= least.gap) continue;
      total++;
      if (found.push(least) > 2 * SHOWN) keepWorst();
    }
  }
  keepWorst();
  const overrunning = found.map(({ job, trigger, gap }) => ({
    ...describeJob(job),
    pool: job.pool,
    trigger,
    gap,
    overlap: job.overlap,
  }));
  return { overrunning, overrunningTotal: total };
}
