/**
 * Writes what a batch does to the buckets of limits, and decides which of its starts they allow. The buckets' rows stay
 * locked until the runs are committed with them, so a count always equals the stored attempts that hold it.
 */
import { withOverride } from "../../../model/run-limit.js";
import { bucketOf, claimTurn, columnsOfBucket, giveBack, mayTake, withdrawClaim } from "../../../runs/limits/bucket.js";
import { aboutBucket } from "../../../runs/limits/uses.js";
import { addToBuckets, updateBuckets } from "../../../store/limits/buckets.js";
import { readOverrides } from "../../../store/limits/overrides.js";
import type { Session } from "../../../store/session.js";
import type { BucketRow } from "../../../store/tables.js";
import type { LimitChanges, LimitsOutcome } from "../planning/limit-changes.js";

/** The changes as rows to add. If every start is allowed, a limit on concurrency needs no other write. */
function plannedRows({ takes, givenBack, waits }: LimitChanges): Map<string, BucketRow> {
  const rows = new Map<string, BucketRow>();
  const rowOf = (id: string): BucketRow =>
    rows.get(id) ?? rows.set(id, { id, taken: 0, idle_at: 0, state: null, about: null }).get(id)!;
  for (const use of takes.flatMap(({ uses }) => uses)) {
    const row = rowOf(use.bucket);
    row.taken++;
    row.about ??= aboutBucket(use);
  }
  for (const { bucket } of givenBack) rowOf(bucket).taken--;
  for (const id of waits.keys()) rowOf(id);
  return rows;
}

export async function writeLimits(tx: Session, changes: LimitChanges, now: number): Promise<LimitsOutcome> {
  const { takes, givenBack, claimant } = changes;
  const planned = plannedRows(changes);
  const hasNames = takes.some(({ uses }) => uses.some(({ limit }) => limit.name !== undefined));
  const [stored, overrides] = await Promise.all([
    addToBuckets(tx, [...planned.values()]),
    hasNames ? readOverrides(tx) : undefined,
  ]);
  const buckets: LimitsOutcome["buckets"] = new Map();
  for (const row of stored) {
    const { taken: change } = planned.get(row.id)!;
    buckets.set(row.id, { state: { ...bucketOf(row), taken: row.taken - change }, change });
  }
  const stateOf = (id: string): ReturnType<typeof bucketOf> => buckets.get(id)!.state;

  for (const { bucket, per, startedAt } of givenBack) giveBack(stateOf(bucket), per, startedAt ?? now, now);
  const refused: LimitsOutcome["refused"] = new Map();
  const served = new Set<string>();
  const waits = new Map(changes.waits);
  for (const take of takes) {
    const full = take.uses.find(
      ({ bucket, limit }) =>
        !mayTake(stateOf(bucket), overrides ? withOverride(limit, overrides) : limit, claimant, now),
    );
    if (full) {
      refused.set(take.run, { ...take, bucket: full.bucket });
      waits.set(full.bucket, true);
    }
    for (const { bucket } of take.uses) {
      if (full) buckets.get(bucket)!.change--;
      else stateOf(bucket).taken++;
      if (!full && claimant) served.add(bucket);
    }
  }
  for (const [id, stillWaits] of claimant ? waits : []) {
    if (served.has(id) || !stillWaits) withdrawClaim(stateOf(id), claimant!);
    if (stillWaits) claimTurn(stateOf(id), claimant!, now);
  }

  const outdated = stored.flatMap((row) => {
    const latest = {
      id: row.id,
      about: planned.get(row.id)!.about ?? row.about,
      ...columnsOfBucket(stateOf(row.id), now),
    };
    return latest.taken === row.taken && latest.state === row.state && latest.about === row.about ? [] : [latest];
  });
  await updateBuckets(tx, outdated);
  return { refused, buckets, overrides };
}
