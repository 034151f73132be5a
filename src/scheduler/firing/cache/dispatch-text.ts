/**
 * A `Dispatch` as JSON text. What is the same for every fire of a trigger is turned into text when the trigger is loaded,
 * ahead of its instant, and joined to the rest when a run is sent. That starts a burst about a twelfth sooner.
 */
import type { Dispatch } from "../../../link/messages.js";
import type { RunPolicy } from "../../../model/job.js";
import { type Json, mergeData, parseStored } from "../../../model/json.js";
import { trialOf } from "../../../runs/retry-policy.js";
import { parseDuration } from "../../../time/duration.js";
import type { CachedRun } from "./run.js";
import { policyOf } from "./work.js";

type Names = Pick<Dispatch, "group" | "job" | "trigger" | "task">;

/** The members of an object as JSON text, each with a comma before it. */
function members(fields: Partial<Dispatch>): string {
  const text = JSON.stringify(fields);
  return text === "{}" ? "" : `,${text.slice(1, -1)}`;
}

/** The members that do not change from one run of a trigger to the next, apart from the data. */
export function fixedMembers({ group, job, trigger, task }: Names, policy: RunPolicy | undefined): string {
  return members({ task, group, job, trigger, timeout: policy?.timeout ? parseDuration(policy.timeout) : undefined });
}

export function mergeDataText(base: string | undefined, over: Json | undefined): string | undefined {
  return over === undefined ? base : JSON.stringify(mergeData(parseStored(base), over));
}

/** The members that an edit of the run's job could change. */
export function definedMembers(run: CachedRun): string {
  const { row, job, detail } = run;
  const compiled = run.trigger?.compiled;
  const names = {
    group: row.job_group,
    job: row.job_name ?? undefined,
    trigger: row.trigger_name ?? undefined,
    task: row.task,
  };
  const fixed = compiled && !detail?.inherited ? compiled.fixedMembers : fixedMembers(names, policyOf(run));
  const data = mergeDataText(compiled ? compiled.data : job?.data, detail?.data);
  return data === undefined ? fixed : `${fixed},"data":${data}`;
}

function scheduleOf({ trigger }: CachedRun): Dispatch["schedule"] {
  const { cron, timeZone } = trigger?.compiled?.spec ?? {};
  return trigger && { nextAt: trigger.row.next_at ?? undefined, cron, timeZone };
}

// Many runs in a row share these, and each piece that is joined is an object to collect.
let last = { attempt: NaN, scheduledAt: NaN, text: "" };

function attemptMembers({ attempt, scheduled_at: scheduledAt }: CachedRun["row"]): string {
  if (attempt !== last.attempt || scheduledAt !== last.scheduledAt)
    last = { attempt, scheduledAt, text: `,"attempt":${attempt},"scheduledAt":${scheduledAt}` };
  return last.text;
}

export function dispatchText(run: CachedRun, trace: string | undefined): string {
  const { row, job, detail, shard } = run;
  let rest = run.definedMembers ?? definedMembers(run);
  if (detail || trace || job?.state !== undefined) {
    const { missed, part, upstream } = detail ?? {};
    const [state, trial] = [job ? job.state : detail?.state, trialOf(run)];
    if (state !== undefined || (missed ?? part ?? upstream ?? trace ?? trial) !== undefined)
      rest += members({ state, missed, part, upstream, trace, trial });
  }
  if (run.peer?.wantSchedule?.has(row.task)) rest += members({ schedule: scheduleOf(run) });
  return `{"id":${JSON.stringify(row.id)}${shard.membersBeforeFence}${row.fence}${attemptMembers(row)}${rest}}`;
}
