import { isoTime } from "../../model/run.js";
import type { Pacer } from "../../runtime/pacer.js";
import { SECOND } from "../../time/civil.js";
import { describePeaks, rounded } from "./peaks.js";
import type { ForecastJob, Span, Stream } from "./read.js";
import { timelineOf } from "./timeline.js";
import type { PoolForecast } from "./view.js";

const PEAKS = 3;
/** Differences in load below this are ignored, as long sums of fractions have rounding errors. */
const NOISE = 1e-4;

export interface ForecastPool {
  name: string;
  /** Those that have fires, with each job's together. */
  streams: Stream[];
  /** The jobs whose duration comes from their own runs. */
  measured: ForecastJob[];
  durations: PoolForecast["durations"];
  capacity: number;
}

export function emptyPool(name: string): ForecastPool {
  return { name, streams: [], measured: [], durations: { job: 0, pool: 0, assumed: 0 }, capacity: 0 };
}

export async function forecastPool(
  { name, streams, durations, capacity }: ForecastPool,
  span: Span,
  bucket: number,
  pacer: Pacer,
): Promise<PoolForecast> {
  const { fires, load } = await timelineOf(streams, span, pacer);
  const buckets: PoolForecast["buckets"] = [];
  const peakCells: number[] = [];
  let [total, over] = [0, 0];
  for (let start = 0, end; start < load.length; start = end) {
    const at = span.from + start * SECOND;
    end = Math.min(load.length, start + (bucket - (at % bucket)) / SECOND);
    const before = Math.round(total);
    let [sum, peak, peakCell] = [0, 0, -1];
    for (let cell = start; cell < end; cell++) {
      const level = load[cell]!;
      total += fires[cell]!;
      sum += level;
      peak = Math.max(peak, level);
      if (level > capacity + NOISE) over++;
      // Only a rise makes a peak, so one that lasts for several buckets is reported once.
      if (level > (cell > 0 ? load[cell - 1]! : 0) + NOISE && (peakCell < 0 || level > load[peakCell]! + NOISE))
        peakCell = cell;
    }
    if (peakCell >= 0) peakCells.push(peakCell);
    buckets.push({
      at: isoTime(at),
      fires: Math.round(total) - before,
      mean: rounded(sum / (end - start)),
      peak: rounded(peak),
    });
    if (pacer.isDue) await pacer.rest();
  }

  const highest = peakCells.sort((a, b) => rounded(load[b]!) - rounded(load[a]!) || a - b).slice(0, PEAKS);
  return {
    pool: name,
    capacity,
    fires: Math.round(total),
    peak: Math.max(...buckets.map((each) => each.peak)),
    overCapacityFor: over * SECOND,
    durations,
    buckets,
    peaks: await describePeaks(highest, { streams, span, load, capacity, pacer }),
  };
}
