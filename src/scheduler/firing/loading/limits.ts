import type { LimitOverrides } from "../../../model/run-limit.js";
import { type Bucket, bucketOf } from "../../../runs/limits/bucket.js";
import { readBuckets } from "../../../store/limits/buckets.js";
import { readOverrides } from "../../../store/limits/overrides.js";
import type { Session } from "../../../store/session.js";
import type { Buckets, CachedBucket } from "../cache/limits/buckets.js";

const BUCKETS_PER_POLL = 1000;

export interface PolledLimits {
  states: [CachedBucket, Bucket][];
  /** Undefined if they were not read. */
  overrides: LimitOverrides | undefined;
}

/** Reads the buckets in which another node may have freed a place that this one waits for. It is usually none. */
export async function pollLimits(
  db: Session,
  buckets: Buckets,
  withOverrides: boolean,
  now: number,
): Promise<PolledLimits> {
  const wanted = buckets.takeToPoll(BUCKETS_PER_POLL, now);
  const rows = await readBuckets(
    db,
    wanted.map(({ id }) => id),
  );
  const byId = new Map(rows.map((row) => [row.id, row]));
  return {
    states: wanted.map((bucket) => [bucket, bucketOf(byId.get(bucket.id))]),
    overrides: withOverrides ? await readOverrides(db) : undefined,
  };
}
