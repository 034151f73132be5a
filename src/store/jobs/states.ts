/** Queries on `job_states`, which holds what a job's last run saved for the next. */
import sql from "sql-template-tag";
import type { Json } from "../../model/json.js";
import type { Session } from "../session.js";
import { jobStates } from "../tables.js";

/** As JSON text, or null if there is none. */
export async function readSavedState(session: Session, jobId: number): Promise<string | null> {
  const row = await session.one<{ state: string | null }>(sql`SELECT state FROM {job_states} WHERE job_id = ${jobId}`);
  return row?.state ?? null;
}

/** The rows stay, because they also record how far each job's history has been pruned. */
export function clearSavedStates(tx: Session, jobIds: number[]): Promise<number> {
  return tx.update(
    jobStates,
    jobIds.map((job_id) => ({ job_id, state: null })),
    { set: ["state"] },
  );
}

export interface SavedState {
  jobId: number;
  state: Json | undefined;
  /** Of the attempt that saved it. */
  fence: number;
}

export function saveJobStates(tx: Session, states: SavedState[]): Promise<void> {
  const rows = states.map(({ jobId, state, fence }) => ({
    job_id: jobId,
    state: JSON.stringify(state),
    fence,
    pruned_before: null,
  }));
  return tx.insert(jobStates, rows, { replace: ["state"], greatest: ["fence"] });
}
