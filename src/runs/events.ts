/** Tells this process's listeners, and its log, of fires and endings once they are committed. */
import type { Events } from "../model/events.js";
import { jobLabel } from "../model/job-label.js";
import { isFailure, isoTime, type Run } from "../model/run.js";
import type { Logger } from "../runtime/logger.js";
import { viewRun } from "../store/runs/record.js";
import { isFinished, type RunRecord } from "./lifecycle.js";
import type { RunObserver } from "./observer.js";

/** When many runs fail together, the log gets this many lines and then a count. */
const LINES_PER_COMMIT = 10;

/** The run as users see it. */
export function viewRecord(run: RunRecord): Run {
  return viewRun(isFinished(run) ? run.row : { ...run.row, finished_at: null }, run.detail ?? {});
}

function emitFire({ row, detail, isNewFire }: RunRecord, events: Events): void {
  // A broadcast is one fire, however many parts it has.
  if (!isNewFire || detail?.part?.index) return;
  const key = { runId: row.id, group: row.job_group, name: row.job_name!, trigger: row.trigger_name! };
  if (detail?.cause) events.emit("trigger:misfired", { count: (detail.missed ?? 0) + 1, cause: detail.cause, ...key });
  if (row.state !== "misfired") events.emit("trigger:fired", { scheduledAt: isoTime(row.scheduled_at), ...key });
}

export function emitFires(runs: readonly RunRecord[], events: Events): void {
  if (events.wants("trigger:fired") || events.wants("trigger:misfired")) for (const run of runs) emitFire(run, events);
}

export function runEvents(events: Events): RunObserver {
  return {
    saved({ open, ended }) {
      emitFires(ended, events);
      if (events.wants("run:finished")) for (const run of ended) events.emit("run:finished", viewRecord(run));
      emitFires(open, events);
    },
  };
}

export function failureLog(logger: Logger): RunObserver {
  return {
    saved({ ended }) {
      const bad = ended.filter(({ row }) => row.state === "misfired" || isFailure(row.state));
      for (const { row, detail } of bad.slice(0, LINES_PER_COMMIT)) {
        const job = jobLabel({ group: row.job_group, name: row.job_name ?? row.task });
        const why =
          detail?.error?.message ?? (detail?.cause && `${(detail.missed ?? 0) + 1} missed, cause: ${detail.cause}`);
        logger.warn({ runId: row.id, job, state: row.state }, `${job} ${row.state}${why ? `: ${why}` : ""}`);
      }
      const count = bad.length - LINES_PER_COMMIT;
      if (count > 0) logger.warn({ count }, `${count} more runs failed or misfired at the same moment`);
    },
  };
}
