import { DAY } from "./civil.js";

/** Parts of a day, as rising milliseconds since midnight: each pair is a start and an exclusive end. */
export type Spans = readonly number[];

export const WHOLE_DAY: Spans = [0, DAY];
export const NO_TIME: Spans = [];

/** How many edges lie at or before `time`. It is odd inside a span, and is the index of the next edge. */
export function edgesUpTo(spans: Spans, time: number): number {
  let low = 0;
  let high = spans.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle]! <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Adds a span that starts no earlier than the last one ends. An empty one adds nothing. */
export function append(spans: number[], start: number, end: number): void {
  if (start < end) spans.push(start, end);
}

export function intersect(one: Spans, other: Spans): Spans {
  const common: number[] = [];
  for (let i = 0, j = 0; i < one.length && j < other.length;) {
    append(common, Math.max(one[i]!, other[j]!), Math.min(one[i + 1]!, other[j + 1]!));
    if (one[i + 1]! < other[j + 1]!) i += 2;
    else j += 2;
  }
  return common;
}
