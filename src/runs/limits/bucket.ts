/**
 * A bucket is the count of one limit for one key. No I/O: nodes plan with a copy of it, and the transaction that starts a
 * run decides with its locked row, by these same functions.
 *
 * An attempt takes a place when it is stored as running. Under `concurrency` it gives that back when it ends. Under a
 * `rate` it gives it back once its start is known, and that start then counts for `per`. So a rate holds for the moments
 * at which tasks really start, however long a dispatch is held up on its way.
 */
import { parseStored } from "../../model/json.js";
import type { Limit } from "../../model/run-limit.js";
import type { BucketRow } from "../../store/tables.js";
import { parseDuration } from "../../time/duration.js";

/** Past this many entries, the starts within each hundredth of the span are kept as one, at the latest of their times. */
const MOST_STARTS = 200;
/** Others give way only to a claim this old, as each change of hands leaves places idle until the claimant's next poll. */
const GIVE_WAY_AFTER = 100;
/** A claim that is not renewed lapses, so a node that has died holds up nobody for longer. */
const CLAIM_LASTS = 2000;

export interface Bucket {
  /** Attempts that hold a place. */
  taken: number;
  /** Oldest first. */
  starts: [at: number, count: number][];
  /** How long starts are remembered: the longest `per` of those that are. */
  span: number;
  /** The nodes whose work waits for a place, in turn. Without this, a node with a backlog would retake each place that it frees. */
  claims: [node: string, since: number, until: number][];
}

export const emptyBucket = (): Bucket => ({ taken: 0, starts: [], span: 0, claims: [] });

const isTimed = (list: unknown): boolean =>
  Array.isArray(list) && list.every((each) => Array.isArray(each) && each.slice(-2).every(Number.isFinite));

/** A damaged state is forgotten, and the count of attempts kept. */
export function bucketOf(row: BucketRow | undefined): Bucket {
  const { starts, span, claims } = Object(parseStored(row?.state)) as Bucket;
  const isSound = Number.isFinite(span) && isTimed(starts) && isTimed(claims);
  return { ...(isSound ? { starts, span, claims } : emptyBucket()), taken: row?.taken ?? 0 };
}

/** The columns to store, without what has lapsed. */
export function columnsOfBucket(bucket: Bucket, now: number): Pick<BucketRow, "taken" | "idle_at" | "state"> {
  const { taken, span } = bucket;
  const starts = bucket.starts.filter(([at]) => at + span > now);
  const claims = bucket.claims.filter(([, , until]) => until > now);
  const state = starts.length + claims.length > 0 ? JSON.stringify({ starts, span, claims }) : null;
  return { taken, idle_at: starts.length > 0 ? starts.at(-1)![0] + span : 0, state };
}

/** The places in use: attempts, and under a rate the starts that still count. */
export function usedOf({ taken, starts }: Bucket, { per }: Limit, now: number): number {
  const since = per === undefined ? Infinity : now - parseDuration(per);
  return starts.reduce((sum, [at, count]) => (at > since ? sum + count : sum), taken);
}

/** From when the limit allows another start if nothing else happens. Infinity if an attempt must start or end first. */
export function freeFrom({ taken, starts }: Bucket, { concurrency, rate, per }: Limit): number {
  let left = (concurrency ?? rate!) - taken;
  if (left <= 0) return Infinity;
  for (let i = starts.length - 1; per !== undefined && i >= 0; i--) {
    if ((left -= starts[i]![1]) <= 0) return starts[i]![0] + parseDuration(per);
  }
  return -Infinity;
}

/** Whether this node may take a place now. `node` is undefined for one that is alone, which gives way to no claim. */
export function mayTake(bucket: Bucket, limit: Limit, node: string | undefined, now: number): boolean {
  if (freeFrom(bucket, limit) > now) return false;
  const first = node === undefined ? undefined : bucket.claims.find(([, , until]) => until > now);
  return !first || first[0] === node || now - first[1] < GIVE_WAY_AFTER;
}

/** An attempt gives back its place. With `per`, it had started by `startedAt`, which counts from now on. */
export function giveBack(bucket: Bucket, per: number | undefined, startedAt: number, now: number): void {
  bucket.taken = Math.max(0, bucket.taken - 1);
  if (per === undefined) return;
  const { starts } = bucket;
  const isIdle = starts.length === 0 || starts.at(-1)![0] + bucket.span <= now;
  bucket.span = isIdle ? per : Math.max(bucket.span, per);
  const before = starts.findLastIndex(([at]) => at <= startedAt);
  if (starts[before]?.[0] === startedAt) starts[before]![1]++;
  else starts.splice(before + 1, 0, [startedAt, 1]);
  if (starts.length > MOST_STARTS) mergeStarts(bucket, now);
}

function mergeStarts(bucket: Bucket, now: number): void {
  const merged = new Map<number, Bucket["starts"][number]>();
  for (const [at, count] of bucket.starts) {
    const part = Math.floor((100 * at) / bucket.span);
    if (at + bucket.span > now) merged.set(part, [at, count + (merged.get(part)?.[1] ?? 0)]);
  }
  bucket.starts = [...merged.values()];
}

/** Whether the node's claim is missing or near its end, if it waits; and whether it still stands, if it does not. */
export function claimIsOutdated({ claims }: Bucket, node: string, waits: boolean, now: number): boolean {
  const until = claims.find(([claimant]) => claimant === node)?.[2] ?? 0;
  return waits ? until - now < CLAIM_LASTS / 2 : until > now;
}

export function withdrawClaim(bucket: Bucket, node: string): void {
  bucket.claims = bucket.claims.filter(([claimant]) => claimant !== node);
}

/** Renews the node's claim, or makes one behind the others. */
export function claimTurn(bucket: Bucket, node: string, now: number): void {
  const own = bucket.claims.find(([claimant, , until]) => claimant === node && until > now);
  if (own) own[2] = now + CLAIM_LASTS;
  else bucket.claims = [...bucket.claims.filter(([, , until]) => until > now), [node, now, now + CLAIM_LASTS]];
}
