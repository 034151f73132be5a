/** Keeps a batch from acting on a run that a caller has cancelled, or replaced (see `runs/replace.ts`), since it was cached. */
import { readReplacements } from "../../../store/runs/keys.js";
import { findCancelled } from "../../../store/runs/open.js";
import type { Session } from "../../../store/session.js";
import type { CachedRun } from "../cache/run.js";
import { type Unit, unitOfRun } from "../cache/unit.js";

/** The batch is rolled back and written without these units, which are then read again. */
export class OutdatedRunsError extends Error {
  constructor(readonly units: Unit[]) {
    super("runs were cancelled or replaced under their batch");
  }
}

/** Its stored row may be one that has never started: it has had no attempt, or this batch starts its first. */
const mayBeReplaced = ({ detail, storedIn, row }: CachedRun): boolean =>
  detail?.key !== undefined &&
  storedIn === "open" &&
  (row.attempt === 0 || (row.attempt === 1 && row.state === "running" && row.started_at === null));

/** The batch may have made it the first part of a broadcast. The other parts are new, and a cancel has flagged none of them. */
const mayBeJustSplit = ({ detail, row }: CachedRun): boolean => detail?.part?.index === 0 && row.state === "pending";

async function findReplaced(tx: Session, keyed: CachedRun[]): Promise<string[]> {
  const stored = await readReplacements(
    tx,
    keyed.map(({ detail }) => detail!.key!.hash),
  );
  const times = new Map(stored.map(({ run_id, replaced }) => [run_id, replaced!]));
  return keyed.filter(({ row, detail }) => (times.get(row.id) ?? 0) > (detail!.replaced ?? 0)).map(({ row }) => row.id);
}

/**
 * Call after `runs`, of which the batch starts `started`, have been written. Their rows are then locked, so a caller's change
 * is either seen here, or sees them.
 */
export async function requireUpToDate(tx: Session, runs: CachedRun[], started: CachedRun[]): Promise<void> {
  const begun = [...started, ...runs.filter(mayBeJustSplit)].filter((run) => run.storedIn === "open");
  const outdated = await Promise.all([
    findCancelled(
      tx,
      begun.map(({ row }) => row.id),
    ),
    findReplaced(tx, runs.filter(mayBeReplaced)),
  ]);
  const units = new Set(outdated.flat().map(unitOfRun));
  if (units.size > 0) throw new OutdatedRunsError([...units]);
}
