import type { Database } from "../../../store/database.js";
import { findLockedRows, type RowKeys } from "../../../store/row-locks.js";
import { type Unit, unitOfRun } from "../cache/unit.js";
import type { Batch } from "../planning/batch.js";

/** For each unit of a batch, the stored rows that writing it may have to wait for. */
export function rowsByUnit(batch: Batch): Map<Unit, RowKeys> {
  const rows = new Map(
    [...batch.units()].map((unit) => [
      unit,
      {
        jobIds: typeof unit === "number" ? [unit] : [],
        runIds: [] as string[],
        keyHashes: [] as string[],
        bucketIds: [] as string[],
      },
    ]),
  );
  for (const { row, detail, storedIn } of batch.runs) {
    const { runIds, keyHashes } = rows.get(unitOfRun(row.id))!;
    if (storedIn !== "none") runIds.push(row.id);
    if (detail?.key) keyHashes.push(detail.key.hash);
  }
  for (const { result } of batch.late) rows.get(unitOfRun(result.id))!.runIds.push(result.id);
  for (const [runId, bucket] of batch.limits?.bucketsByRun() ?? []) rows.get(unitOfRun(runId))!.bucketIds.push(bucket);
  return rows;
}

/** Those of the units of which another transaction holds a row. */
export async function findLockedUnits(db: Database, units: [Unit, RowKeys][]): Promise<Map<Unit, RowKeys>> {
  if (units.length === 0) return new Map();
  const all: RowKeys = {
    jobIds: units.flatMap(([, rows]) => rows.jobIds),
    runIds: units.flatMap(([, rows]) => rows.runIds),
    keyHashes: units.flatMap(([, rows]) => rows.keyHashes),
    bucketIds: units.flatMap(([, rows]) => rows.bucketIds),
  };
  const locked = await db.transaction((tx) => findLockedRows(tx, all));
  const isLocked = ({ jobIds, runIds, keyHashes, bucketIds }: RowKeys): boolean =>
    [...jobIds, ...runIds, ...keyHashes, ...bucketIds].some((key) => locked.has(key));
  return new Map(units.filter(([, rows]) => isLocked(rows)));
}
