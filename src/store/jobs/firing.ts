/** What a shard's owner reads and writes of its jobs and triggers in order to fire them. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { type JobRow, type TriggerRow, triggers } from "../tables.js";

export type JobToFire = Pick<
  JobRow,
  "id" | "job_group" | "name" | "pool" | "task" | "version" | "definition" | "paused" | "created_at"
> & {
  /** What its last run saved. */
  state: string | null;
  /** The highest fence of an attempt that has saved a state. */
  state_fence: number | null;
};

export function readJobsToFire(session: Session, ids: readonly number[]): Promise<JobToFire[]> {
  return session.allAmong(
    "bigint",
    ids,
    (among) => sql`SELECT j.id, j.job_group, j.name, j.pool, j.task, j.version, j.definition, j.paused,
        j.created_at, s.state, s.fence AS state_fence
      FROM {jobs} j LEFT JOIN {job_states} s ON s.job_id = j.id WHERE j.id ${among}`,
  );
}

/** A trigger's row after one or more fires, with the ordinal that it had before them. */
export type FiredTriggerRow = TriggerRow & { old_ordinal: number };

/** The compare-and-set that makes each instant fire once. Resolves to whether every trigger was as expected. */
export async function advanceTriggers(tx: Session, rows: FiredTriggerRow[]): Promise<boolean> {
  const restarted = rows.filter((row) => row.restart);
  const [moved] = await Promise.all([
    tx.update(triggers, rows, { set: ["ordinal", "next_at", "last_at", "wake_at"], expect: ["version", "ordinal"] }),
    tx.update(triggers, restarted, { set: ["restart"], expect: ["version", "ordinal"] }),
  ]);
  return moved === rows.length;
}

/** Gives `delay` triggers their next time. An edit since they were read does not stop this, or they would never get one. */
export function rearmTriggers(tx: Session, rows: TriggerRow[]): Promise<number> {
  return tx.update(triggers, rows, { set: ["next_at", "wake_at"], expect: ["ordinal"] });
}

export function moveTriggerWakes(tx: Session, rows: TriggerRow[]): Promise<number> {
  return tx.update(triggers, rows, { set: ["wake_at"], expect: ["version", "ordinal"] });
}

/** Resolves to the number of triggers that had not been edited since they were read. */
export function setTriggerErrors(tx: Session, rows: TriggerRow[]): Promise<number> {
  return tx.update(triggers, rows, { set: ["error"], expect: ["version"] });
}

/** For `dependsOn` triggers, which have no next time to compare. */
export function countDependentFires(tx: Session, rows: TriggerRow[]): Promise<number> {
  return tx.update(triggers, rows, { set: ["ordinal", "last_at"] });
}

export function saveExcuses(tx: Session, rows: TriggerRow[]): Promise<number> {
  return tx.update(triggers, rows, { set: ["excused_through"] });
}
