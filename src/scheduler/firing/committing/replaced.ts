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

/** Call after the runs have been written. Their rows are then locked, so a replacement is either seen here, or sees them. */
export async function requireUnreplaced(tx: Session, runs: CachedRun[]): Promise<void> {
  const keyed = runs.filter(mayBeReplaced);
  if (keyed.length === 0) return;
  const stored = await readReplacements(
    tx,
    keyed.map(({ detail }) => detail!.key!.hash),
  );
  const times = new Map(stored.map(({ run_id, replaced }) => [run_id, replaced!]));
  const outdated = keyed.filter(({ row, detail }) => (times.get(row.id) ?? 0) > (detail!.replaced ?? 0));
  if (outdated.length > 0) throw new RunsReplacedError(outdated.map(({ row }) => row.id));
}
