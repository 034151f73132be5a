/** Pausing and resuming, at each of the four scopes. All of them come down to a bit on trigger rows. */
import { noteEdits } from "../../alerts/notes.js";
import { CarillonError } from "../../model/errors.js";
import { type JobKey, jobLabel } from "../../model/fields.js";
import { suggest } from "../../model/validate.js";
import { noticeEveryShard, noticeJobs } from "../../store/changes.js";
import { lockDefinitions } from "../../store/jobs/lock.js";
import { EVERY_GROUP, setGroupPaused } from "../../store/jobs/paused-groups.js";
import { readJobIds, requireJob, setJobPaused } from "../../store/jobs/rows.js";
import { PAUSED_BY, type PauseScope, readTriggers, updateTriggerPauses } from "../../store/jobs/triggers.js";
import { type Session, slices } from "../../store/session.js";
import type { TriggerRow } from "../../store/tables.js";
import type { AuditEntry, Context } from "../calls/operation.js";
import { wakeOf } from "../definitions/plan-triggers.js";

export function requireTrigger<T extends { name: string }>(job: JobKey, all: T[], name: string): T {
  const found = all.find((each) => each.name === name);
  if (found) return found;
  const hint = suggest(
    name,
    all.map((each) => each.name),
  );
  throw new CarillonError("not-found", `${jobLabel(job)} has no trigger "${name}"${hint}`);
}

/**
 * Resolves to whether any row changed. Raising a row's version makes a fire that is being committed now fail its check.
 */
async function setPauseBit(
  tx: Session,
  rows: TriggerRow[],
  scope: PauseScope,
  paused: boolean,
  now: number,
): Promise<boolean> {
  const bit = PAUSED_BY[scope];
  const changed = rows.filter((row) => Boolean(row.paused & bit) !== paused);
  for (const row of changed) {
    row.paused ^= bit;
    row.version++;
    row.wake_at = wakeOf(row);
    if (!row.paused) row.resumed_at = now;
  }
  await updateTriggerPauses(tx, changed);
  await noticeJobs(
    tx,
    changed.map((row) => [row.job_id, row.wake_at]),
  );
  return changed.length > 0;
}

async function lockTriggers(tx: Session, jobIds: number[]): Promise<TriggerRow[]> {
  return [...(await readTriggers(tx, jobIds, true)).values()].flat();
}

const ifChanged =
  (entry: AuditEntry) =>
  (changed: boolean): AuditEntry[] =>
    changed ? [entry] : [];

export async function pauseTrigger(context: Context, key: JobKey, trigger: string, paused: boolean): Promise<void> {
  const changed = await context.write(
    async (tx) => {
      await lockDefinitions(tx, "shared");
      const job = await requireJob(tx, key, true);
      const row = requireTrigger(key, await lockTriggers(tx, [job.id]), trigger);
      await noteEdits(tx, [job.id], context.now());
      return setPauseBit(tx, [row], "trigger", paused, context.now());
    },
    ifChanged({ group: key.group, target: key.name, detail: { trigger } }),
  );
  if (changed) context.events.emit(paused ? "trigger:paused" : "trigger:resumed", { ...key, trigger });
}

export async function pauseJob(context: Context, key: JobKey, paused: boolean): Promise<void> {
  const changed = await context.write(
    async (tx) => {
      await lockDefinitions(tx, "shared");
      const job = await requireJob(tx, key, true);
      await setJobPaused(tx, key, paused);
      const told = await setPauseBit(tx, await lockTriggers(tx, [job.id]), "job", paused, context.now());
      // A job with no triggers may still have a backfill to hold.
      if (!told) await noticeJobs(tx, [[job.id, null]]);
      await noteEdits(tx, [job.id], context.now());
      return Boolean(job.paused) !== paused;
    },
    ifChanged({ group: key.group, target: key.name }),
  );
  if (changed) context.events.emit(paused ? "job:paused" : "job:resumed", key);
}

/** With no group, everything. The pause is remembered, so it also holds jobs that are added later. */
export async function pauseGroup(context: Context, group: string | undefined, paused: boolean): Promise<void> {
  const changed = await context.write(async (tx) => {
    await lockDefinitions(tx, "exclusive");
    if (!(await setGroupPaused(tx, group ?? EVERY_GROUP, paused, context.now()))) return false;
    for (const some of slices(await readJobIds(tx, group))) {
      await setPauseBit(tx, await lockTriggers(tx, some), group ? "group" : "all", paused, context.now());
      await noteEdits(tx, some, context.now());
    }
    // One-off work has no trigger to mark, so each shard's owner is told to read the paused groups again.
    await noticeEveryShard(tx, { type: "pauses" });
    return true;
  }, ifChanged({ group }));
  if (changed) context.events.emit(paused ? "group:paused" : "group:resumed", { group: group ?? null });
}
