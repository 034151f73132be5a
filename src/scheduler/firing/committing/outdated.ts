/** Keeps a batch from writing over a run that a caller has replaced since it was cached. See `runs/replace.ts`. */
import { readReplacements } from "../../../store/runs/keys.js";
import type { Session } from "../../../store/session.js";
import type { CachedRun } from "../cache/run.js";
import type { Unit } from "../cache/unit.js";

export class RunsReplacedError extends Error {
  constructor(readonly units: Unit[]) {
    super("runs were replaced under their batch");
  }
}

/** Its stored row may be one that has never started: it has had no attempt, or this batch starts its first. */
const mayBeReplaced = ({ detail, storedIn, row }: CachedRun): boolean =>
  detail?.key !== undefined &&
  storedIn === "open" &&
  (row.attempt === 0 || (row.attempt === 1 && row.state === "running" && row.started_at === null));

async function findReplaced(tx: Session, keyed: CachedRun[]): Promise<string[]> {
  const stored = await readReplacements(
    tx,
    keyed.map(({ detail }) => detail!.key!.hash),
  );
  const times = new Map(stored.map(({ run_id, replaced }) => [run_id, replaced!]));
  return keyed.filter(({ row, detail }) => (times.get(row.id) ?? 0) > (detail!.replaced ?? 0)).map(({ row }) => row.id);
}

/**
 * Call after the runs have been written. Their rows are then locked, so a replacement is either seen here, or sees them.
 * `cancelled` has those that were cancelled under their starts. A cancel may free a key, and with it the count of replacements.
 */
export async function requireUnreplaced(tx: Session, runs: CachedRun[], cancelled: Promise<string[]>): Promise<void> {
  const keyed = runs.filter(mayBeReplaced);
  if (keyed.length === 0) return;
  const doubtful = new Set((await Promise.all([findReplaced(tx, keyed), cancelled])).flat());
  const outdated = keyed.map(({ row }) => row.id).filter((id) => doubtful.has(id));
  if (outdated.length > 0) throw new RunsReplacedError(outdated);
}
