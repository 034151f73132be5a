import type { Pacer } from "../../runtime/pacer.js";
import { describeJob } from "./peaks.js";
import type { Job, Stream } from "./read.js";
import type { Forecast } from "./view.js";

const SHOWN = 100;
/** How many of each series' fires are compared with those of the job's other triggers. */
const COMPARED = 50;

interface Overrun {
  job: Job;
  trigger: string;
  gap: number;
}

function* firstFires(stream: Stream): Generator<[number, Stream]> {
  for (const { first, step, count } of stream.timetable.series.slice(0, COMPARED)) {
    for (let i = 0; i < Math.min(count, COMPARED); i++) yield [first + i * step + stream.shift, stream];
  }
}

/** The least time from a fire of the job's to its next. */
function tightest(job: Job): Overrun {
  const least = { job, trigger: "", gap: Infinity };
  const note = (gap: number, { trigger }: Stream): void => {
    if (gap < least.gap) Object.assign(least, { gap, trigger });
  };
  for (const stream of job.streams) for (const { gap } of stream.timetable.series) note(gap, stream);
  if (job.streams.length > 1) {
    const fires = job.streams.flatMap((stream) => [...firstFires(stream)]).sort((a, b) => a[0] - b[0]);
    for (let i = 1; i < fires.length; i++) note(fires[i]![0] - fires[i - 1]![0], fires[i]![1]);
  }
  return least;
}

/** Only a job's own runs can show that it runs into itself: its pool's mean would accuse the quick ones. */
export async function findOverruns(
  jobs: Job[],
  pacer: Pacer,
): Promise<Pick<Forecast, "overrunning" | "overrunningTotal">> {
  const found: Overrun[] = [];
  for (const job of jobs.filter(({ source }) => source === "job")) {
    const least = tightest(job);
    if (job.duration > least.gap) found.push(least);
    if (pacer.isDue) await pacer.rest();
  }
  found.sort((a, b) => a.gap / a.job.duration - b.gap / b.job.duration);
  const overrunning = found
    .slice(0, SHOWN)
    .map(({ job, trigger, gap }) => ({ ...describeJob(job), pool: job.pool, trigger, gap, overlap: job.overlap }));
  return { overrunning, overrunningTotal: found.length };
}
