import { jobLabel } from "../model/job-label.js";
import { describeFullLimit } from "../model/limit-label.js";
import type { LogEntry, Run } from "../model/run.js";
import { printable } from "../runtime/printable.js";
import { roughDuration } from "../time/duration.js";
import { brief, details, listing, plural, time } from "./kit/output.js";

const LINE_REMARK = 200;
export const CELL_REMARK = 80;

/** The job, or for one-off work the task. */
function subjectOf({ group, job, task }: Run): string {
  return jobLabel({ group, name: job ?? task });
}

export function durationOf({ startedAt, finishedAt }: Pick<Run, "startedAt" | "finishedAt">): string | undefined {
  if (!startedAt || !finishedAt) return undefined;
  return roughDuration(Math.max(Date.parse(finishedAt) - Date.parse(startedAt), 1));
}

/** Why it went as it did, if there is anything to say. */
function remarkOn({ error, reason, cause, missed, state }: Run): string | undefined {
  const count = state === "misfired" ? missed + 1 : missed;
  return error?.message ?? reason ?? (cause && `${count} missed, cause: ${cause}`);
}

export function logLine({ at, level, message }: LogEntry): string {
  return `${at.slice(11)} ${level.padEnd(5)} ${printable(message)}`;
}

/** One line on how a run ended, or with `attempt` how that attempt did. */
export function outcomeOf(run: Run, attempt?: Run["attempts"][number]): string {
  const { state, error, host } = attempt ?? run;
  const took = durationOf(attempt ?? run.attempts.at(-1) ?? run);
  const result = run.result === undefined ? undefined : brief(JSON.stringify(run.result), LINE_REMARK);
  const remark = error?.message ?? result ?? remarkOn(run);
  // The parts of a broadcast would otherwise all read alike.
  const where = run.part && host ? ` on ${host}` : "";
  return printable(`${subjectOf(run)} ${state}${where}${took ? ` in ${took}` : ""}${remark ? `: ${remark}` : ""}`);
}

export function listRuns(runs: Run[]): Promise<string> {
  return listing(runs, "No runs.", {
    ID: (run) => run.id,
    JOB: subjectOf,
    STATE: (run) => (run.stopping ? "stopping" : run.state),
    SCHEDULED: (run) => time(run.scheduledAt),
    HOST: (run) => run.host,
    TOOK: durationOf,
    ATTEMPTS: (run) => run.attempt,
    NOTE: (run) => brief(remarkOn(run) ?? run.progress?.message ?? "", CELL_REMARK),
  });
}

export async function describeRun(run: Run): Promise<string> {
  const { progress, part, error, postponed, parent } = run;
  const facts = await details({
    Run: run.id,
    Job: run.job && subjectOf(run),
    Task: `${run.task}, in the pool ${run.pool}`,
    Origin: run.trigger ? `${run.origin} ${run.trigger}` : run.origin,
    State: run.stopping ? `${run.state}, told to stop (${run.stopping})` : run.state,
    Why: remarkOn({ ...run, error: undefined }),
    "Put off":
      postponed && !postponed.steps
        ? `${plural(postponed.times, "time")}${postponed.reason ? `: ${postponed.reason}` : ""}`
        : undefined,
    "Waiting for": postponed?.steps?.map((step) => `the step "${step}"`).join(" or "),
    Parent: parent && `${parent.id}, in its step "${parent.step}" at the index ${parent.index}`,
    "Held by": run.heldBy?.map(describeFullLimit).join("; "),
    "Waited for": run.waitedFor && `the limit "${run.waitedFor}"`,
    Scheduled: time(run.scheduledAt),
    "Not before": time(run.notBefore),
    Started: time(run.startedAt),
    Finished: time(run.finishedAt),
    Part: part && `${part.index + 1} of ${part.total}`,
    Host: run.host,
    Progress: progress && `${Math.round(progress.fraction * 100)}% ${progress.message ?? ""}`,
    Key: run.key,
    Data: JSON.stringify(run.data),
    Result: JSON.stringify(run.result),
  });
  const attempts = await listing(run.attempts, "", {
    ATTEMPT: (each) => each.attempt,
    STATE: (each) => each.state,
    EXECUTOR: (each) => each.executor,
    STARTED: (each) => time(each.startedAt),
    TOOK: durationOf,
    ERROR: (each) => brief(each.error?.message ?? "", CELL_REMARK),
  });
  const failure = error && (error.stack?.includes(error.message) ? error.stack : `${error.name}: ${error.message}`);
  return [facts, attempts, failure && printable(failure)].filter(Boolean).join("\n\n");
}
