import { jobLabel } from "../model/job-label.js";
import type { LogEntry, Run } from "../model/run.js";
import { printable } from "../runtime/printable.js";
import { formatDuration } from "../schedule/duration.js";

/** The job, or for one-off work the task. */
export function subjectOf({ group, job, task }: Run): string {
  return jobLabel({ group, name: job ?? task });
}

export function durationOf({ startedAt, finishedAt }: Pick<Run, "startedAt" | "finishedAt">): string | undefined {
  return startedAt && finishedAt ? formatDuration(Date.parse(finishedAt) - Date.parse(startedAt)) : undefined;
}

/** Why it went as it did, if there is anything to say. */
export function remarkOn({ error, reason, cause, missed, state }: Run): string | undefined {
  const count = state === "misfired" ? missed + 1 : missed;
  return error?.message ?? reason ?? (cause && `${count} missed, cause: ${cause}`);
}

export function logLine({ at, level, message }: LogEntry): string {
  return `${at.slice(11)} ${level.padEnd(5)} ${printable(message)}`;
}
