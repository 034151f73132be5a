/** Puts off the starts that limits would hold back. Each bucket is played in turn, earliest start first. */
import TinyQueue from "tinyqueue";
import { limitLabel } from "../../model/limit-label.js";
import { type Limit, type LimitOverrides, withOverride } from "../../model/run-limit.js";
import { limitIdOf, type LimitUse } from "../../runs/limits/uses.js";
import type { Pacer } from "../../runtime/pacer.js";
import { SECOND } from "../../time/civil.js";
import { parseDuration } from "../../time/duration.js";
import type { ForecastPool } from "./pool.js";
import { fixedTimetable, type Span, type Stream } from "./read.js";
import type { ForecastSeries } from "./series.js";
import { eachStarts } from "./timeline.js";
import type { Forecast } from "./view.js";

/** Starts are played one by one here. The streams that do not fit in this many are forecast as if they had no limits. */
const MOST_STARTS = 500_000;

/** `size` runs of one stream that start together. */
interface Start {
  of: Played;
  at: number;
  size: number;
  /** Milliseconds that each runs for. */
  lasts: number;
}

interface Played {
  stream: Stream;
  starts: Start[];
  gap: number;
  hasMoved: boolean;
}

type Delays = Forecast["limits"][number];

function playStream(stream: Stream, span: Span): Played {
  const played: Played = { stream, starts: [], gap: Infinity, hasMoved: false };
  eachStarts(stream, span, ({ cell, stride, count, size, seconds, gap }) => {
    played.gap = Math.min(played.gap, gap);
    for (let i = 0; i < count; i++)
      played.starts.push({ of: played, at: span.from + (cell + i * stride) * SECOND, size, lasts: seconds * SECOND });
  });
  return played;
}

/** Gives each start the places that are free first. What cannot start within the span is dropped. */
async function playBucket(members: Played[], limit: Limit, span: Span, delays: Delays, pacer: Pacer): Promise<void> {
  const due = members.flatMap((member) => member.starts.splice(0)).sort((a, b) => a.at - b.at);
  const free = new TinyQueue([{ at: -Infinity, size: limit.concurrency ?? limit.rate! }], (a, b) => a.at - b.at);
  for (const start of due) {
    const { starts } = start.of;
    const holdsFor = limit.per === undefined ? Math.max(1, start.lasts) : parseDuration(limit.per);
    for (let left = start.size; left > 0;) {
      if (pacer.isDue) await pacer.rest();
      const places = free.peek()!;
      const at = places.size === 0 ? span.to : Math.min(span.to, Math.max(start.at, places.at));
      const size = at < span.to ? Math.min(left, places.size) : left;
      left -= size;
      if (at > start.at) {
        start.of.hasMoved = true;
        delays.delayed += size;
        delays.longestWait = Math.max(delays.longestWait, at - start.at);
      }
      if (at === span.to) break;
      if ((places.size -= size) === 0) free.pop();
      free.push({ at: at + holdsFor, size });
      const last = starts.at(-1);
      if (last && Math.floor(last.at / SECOND) === Math.floor(at / SECOND)) last.size += size;
      else starts.push({ ...start, at, size });
    }
  }
}

/** One stream for each size of start. */
function streamsOf({ stream, starts, gap }: Played): Stream[] {
  const bySize = new Map<number, ForecastSeries[]>();
  for (const { at, size } of starts) {
    const series = { first: at, step: 0, count: 1, gap };
    if (!bySize.get(size)?.push(series)) bySize.set(size, [series]);
  }
  const fixed = { ...stream, since: 0, shift: 0, share: 0, movable: false };
  return [...bySize].map(([size, series]) => ({ ...fixed, size, timetable: fixedTimetable(series) }));
}

/** Changes the pools' streams, and resolves to the limits that delay any run. */
export async function applyLimits(
  pools: ForecastPool[],
  overrides: LimitOverrides,
  span: Span,
  pacer: Pacer,
): Promise<Delays[]> {
  const played = new Map<Stream, Played>();
  const buckets = new Map<string, { use: LimitUse; members: Played[] }>();
  let allowance = MOST_STARTS;
  for (const { streams } of pools) {
    await pacer.each(streams, (stream) => {
      const uses = stream.limits ?? stream.job.limits?.get(stream.trigger);
      if (!uses?.length) return;
      const count = stream.timetable.series.reduce((sum, series) => sum + series.count, 0);
      if (count > allowance) return;
      allowance -= count;
      const member = playStream(stream, span);
      played.set(stream, member);
      for (const use of uses)
        if (!buckets.get(use.bucket)?.members.push(member)) buckets.set(use.bucket, { use, members: [member] });
    });
  }
  if (played.size === 0) return [];

  const delays = new Map<string, Delays>();
  // Those with a key first, as in firing.
  for (const { use, members } of [...buckets.values()].sort((a, b) => b.use.bucket.length - a.use.bucket.length)) {
    const id = limitIdOf(use.limit, use.owner);
    const limit = withOverride(use.limit, overrides);
    if (!delays.has(id)) delays.set(id, { label: limitLabel(limit, use.owner), ...limit, delayed: 0, longestWait: 0 });
    await playBucket(members, limit, span, delays.get(id)!, pacer);
  }
  for (const pool of pools)
    pool.streams = pool.streams.flatMap((stream) =>
      played.get(stream)?.hasMoved ? streamsOf(played.get(stream)!) : stream,
    );
  return [...delays.values()]
    .filter(({ delayed }) => delayed > 0)
    .map((each) => ({ ...each, delayed: Math.ceil(each.delayed), longestWait: Math.round(each.longestWait) }))
    .sort((a, b) => b.longestWait - a.longestWait);
}
