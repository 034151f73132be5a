/** Adds up a pool's streams, second by second. A cell is one second, counted from the start of the forecast. */
import type { Pacer } from "../../runtime/pacer.js";
import { SECOND } from "../../time/civil.js";
import { type Span, startsOf, type Stream } from "./read.js";
import type { ForecastSeries } from "./series.js";

/** A stream's part of one series: `count` starts, `stride` seconds apart, from the second `cell`. */
export interface Starts {
  cell: number;
  stride: number;
  count: number;
  /** Runs at each start. */
  size: number;
  /** How long each run lasts. */
  seconds: number;
  gap: number;
}

export interface Timeline {
  /** Runs that start in each second. */
  fires: Float64Array;
  /** Mean runs under way in each second. */
  load: Float64Array;
}

/** A series whose step is not whole seconds is placed fire by fire up to this many; beyond, it is spread evenly. */
const PLACED_SINGLY = 200;
/** A repeat with no more values than this is always added value by value. */
const SHORT_REPEAT = 8;
/** How many cells are gone through between two chances to rest. */
const CELLS_AT_ONCE = 50_000;

/** Calls back with the stream's starts. Those before the span have negative cells, and may still be running in it. */
export function eachStarts(stream: Stream, span: Span, visit: (starts: Starts, stream: Stream) => void): void {
  const { job, since, size } = stream;
  const place = (series: ForecastSeries, first: number, step: number, count: number, weight: number): void => {
    // Runs that may not overlap take at most the time between two fires.
    const seconds = (job.overlap === "allow" ? job.duration : Math.min(job.duration, series.gap)) / SECOND;
    const cell = Math.floor((first - span.from) / SECOND);
    visit({ cell, stride: step / SECOND, count, size: size * weight, seconds, gap: series.gap }, stream);
  };
  for (const series of stream.timetable.series) {
    const { first: earliest, step } = startsOf(stream, series);
    const low = Math.max(0, Math.ceil((since - series.first) / (series.step || 1)));
    const high = Math.min(series.count, Math.ceil((span.to - earliest) / (step || 1)));
    const count = high - low;
    const first = earliest + low * step;
    if (count <= 0) continue;
    if (Number.isInteger(step / SECOND)) {
      place(series, first, step || SECOND, count, 1);
    } else if (count <= PLACED_SINGLY) {
      for (let i = 0; i < count; i++) place(series, first + i * step, SECOND, 1, 1);
    } else {
      const cellOf = (time: number): number => Math.floor((time - span.from) / SECOND);
      const cells = cellOf(first + (count - 1) * step) - cellOf(first) + 1;
      place(series, first, SECOND, cells, count / cells);
    }
  }
}

/** Calls back with consecutive ranges that cover the cells. */
async function inRanges(cells: number, pacer: Pacer, visit: (from: number, to: number) => void): Promise<void> {
  for (let from = 0; from < cells; from += CELLS_AT_ONCE) {
    visit(from, Math.min(cells, from + CELLS_AT_ONCE));
    if (pacer.isDue) await pacer.rest();
  }
}

/**
 * Sums, for each cell, values that repeat at even strides. A repeat is added value by value until those of its stride
 * have cost as much as a pass over all cells. Later ones of that stride are only noted, and `finish` adds them all in
 * one pass, as a running sum at that stride.
 */
class RepeatSums {
  readonly sums: Float64Array;
  /** The sum of the values that fall before the first cell. */
  before = 0;
  /** By stride: how many values have been added one by one. */
  private readonly spent = new Map<number, number>();
  /** By stride: the start, end and height of each repeat that is left for `finish`. */
  private readonly deferred = new Map<number, number[]>();
  /** Repeats with too many values to add without a rest. */
  private readonly long: { start: number; end: number; stride: number; height: number }[] = [];

  constructor(cells: number) {
    this.sums = new Float64Array(cells);
  }

  add(cell: number, stride: number, count: number, height: number): void {
    const { sums } = this;
    const early = cell < 0 ? Math.min(count, Math.ceil(-cell / stride)) : 0;
    this.before += early * height;
    const start = cell + early * stride;
    const end = Math.min(cell + count * stride, sums.length);
    if (height === 0 || start >= end) return;
    if (count > SHORT_REPEAT) {
      const ends = this.deferred.get(stride);
      if (ends) return void ends.push(start, end, height);
      const spent = (this.spent.get(stride) ?? 0) + count;
      this.spent.set(stride, spent);
      if (spent > sums.length) this.deferred.set(stride, []);
      if (count > CELLS_AT_ONCE) return void this.long.push({ start, end, stride, height });
    }
    for (let i = start; i < end; i += stride) sums[i]! += height;
  }

  async finish(pacer: Pacer): Promise<Float64Array> {
    const { sums } = this;
    for (const { start, end, stride, height } of this.long) {
      await inRanges(Math.ceil((end - start) / stride), pacer, (from, to) => {
        for (let n = from; n < to; n++) sums[start + n * stride]! += height;
      });
    }
    for (const [stride, ends] of this.deferred) {
      const steps = new Float64Array(sums.length + 1);
      for (let i = 0; i < ends.length; i += 3) {
        steps[ends[i]!]! += ends[i + 2]!;
        steps[ends[i + 1]!]! -= ends[i + 2]!;
      }
      await inRanges(sums.length, pacer, (from, to) => {
        for (let i = from; i < to; i++) sums[i]! += steps[i]! += i < stride ? 0 : steps[i - stride]!;
      });
    }
    return sums;
  }
}

export async function timelineOf(streams: Stream[], span: Span, pacer: Pacer): Promise<Timeline> {
  const cells = Math.ceil((span.to - span.from) / SECOND);
  const starts = new RepeatSums(cells);
  // A run within one second is a level in that second. A longer one is a rise and a fall, summed up below.
  const levels = new RepeatSums(cells);
  const changes = new RepeatSums(cells);
  const add = ({ cell, stride, count, size, seconds }: Starts): void => {
    const whole = Math.floor(seconds);
    starts.add(cell, stride, count, size);
    if (seconds <= 1) return levels.add(cell, stride, count, size * seconds);
    changes.add(cell, stride, count, size);
    changes.add(cell + whole, stride, count, -size * (1 - (seconds - whole)));
    changes.add(cell + whole + 1, stride, count, -size * (seconds - whole));
  };
  await pacer.each(streams, (stream) => eachStarts(stream, span, add));
  const [load, rises] = [await levels.finish(pacer), await changes.finish(pacer)];
  await inRanges(cells, pacer, (from, to) => {
    for (let i = from; i < to; i++) {
      const level = (rises[i]! += i === 0 ? changes.before : rises[i - 1]!);
      load[i] = Math.max(0, load[i]! + level);
    }
  });
  return { fires: await starts.finish(pacer), load };
}

/** How much of the load in one cell is these starts'. */
export function loadAt(at: number, { cell, stride, count, size, seconds }: Starts): number {
  const startedBy = (limit: number): number => Math.max(0, Math.min(count, Math.floor((limit - cell) / stride) + 1));
  const whole = Math.floor(seconds);
  const ending = startedBy(at - whole);
  return size * (startedBy(at) - ending + (seconds - whole) * (ending - startedBy(at - whole - 1)));
}
