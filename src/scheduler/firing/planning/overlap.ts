import { fireOfRun } from "../../../model/ids.js";
import { addDetail, isRetryByHand } from "../../../runs/lifecycle.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import { waitsItsTurn } from "../cache/held-work.js";
import { CachedRun } from "../cache/run.js";
import { isBackfill } from "../cache/work.js";
import type { Planning } from "./batch.js";
import { finish, stop } from "./finish.js";
import { takeAsRun } from "./fire.js";
import { endRoomWait } from "./room-wait.js";

/**
 * An instant is skipped only if a run was really under way at that instant. A run that was sent later does not count,
 * nor does one that may have ended while its result was on its way or waiting to be applied.
 */
function wasUnderWayAt(run: CachedRun, { work, dueAt }: QueueEntry): boolean {
  // When an adopted run was sent is unknown. But a fire that waits as a run was let through at its instant.
  if (run.sentAt === 0 && work instanceof CachedRun && !work.detail?.origin) return false;
  return !run.unconfirmed && !run.hasReported && (run.sentAt <= dueAt || run.dueAt === dueAt);
}

function skip(planning: Planning, entry: QueueEntry, behind: CachedRun): void {
  // It is skipped as of its instant, however late this node comes to it, so it is no misfire.
  entry.readyAt = entry.dueAt;
  const run = takeAsRun(planning, entry);
  if (!run) return;
  addDetail(run, { reason: `the run ${fireOfRun(behind.row.id)} had not finished` });
  finish(planning, run, { state: "skipped", at: planning.now });
}

/** Decides about due work whose job has a run under way: it waits, is skipped, or replaces that run. */
export function applyOverlapPolicy(planning: Planning, entry: QueueEntry, hold: () => void): void {
  endRoomWait(entry, planning.now);
  // The run that is in its way may yet end in time.
  if (entry.dueAt > planning.now) return planning.cache.queue.recheckWhenDue(entry);
  const job = entry.work.job!;
  const { overlap } = job.policy!;
  // A backfill's runs and live runs only ever wait for each other: neither is skipped for the other, nor replaces it.
  const rivals = waitsItsTurn(entry.work) ? [] : job.holders.filter((run) => !isBackfill(run));
  if (overlap === "skip" && rivals.some((run) => wasUnderWayAt(run, entry))) return skip(planning, entry, rivals[0]!);

  entry.cause ??= "long-run";
  hold();
  if (job.holders.some((run) => run.hasReported)) planning.cache.isResultAwaited = true;
  if (overlap !== "replace") return;
  // Retries by hand that were asked for earlier start first, so one new run would cancel each of them in turn.
  for (const run of rivals) if (!isRetryByHand(run)) stop(planning, run, "cancelled", "a newer run replaced it");
}
