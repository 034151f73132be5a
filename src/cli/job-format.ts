import { recovers } from "../model/job.js";
import { jobLabel } from "../model/job-label.js";
import { describeLimit } from "../model/limit-label.js";
import type { Run } from "../model/run.js";
import type { Trigger } from "../model/trigger.js";
import type { Job } from "../operations/jobs/view.js";
import { describeSchedule } from "../time/describe.js";
import { details, listing, plural, time } from "./kit/output.js";
import { listRuns } from "./run-format.js";

function describeTrigger(trigger: Trigger): string {
  if (!trigger.dependsOn) return describeSchedule(trigger);
  return `After ${trigger.dependsOn.map((job) => (typeof job === "string" ? job : jobLabel(job))).join(" and ")}`;
}

function stateOf({ status: { error, paused, orphaned, triggers } }: Job): string {
  const has = (state: string): boolean => triggers.some((trigger) => trigger.state === state);
  if (error || has("broken")) return "broken";
  if (orphaned && !paused) return "orphaned";
  return paused ? "paused" : (["scheduled", "waiting", "paused", "completed"].find(has) ?? "manual");
}

export function listJobs(jobs: Job[]): Promise<string> {
  return listing(jobs, "No jobs.", {
    JOB: jobLabel,
    POOL: (job) => job.executor,
    STATE: stateOf,
    "NEXT FIRE": (job) => time(job.status.nextFireAt),
    SCHEDULE: (job) => job.triggers.map(describeTrigger).join("; ") || undefined,
  });
}

export async function describeJob(job: Job, latest: Run[]): Promise<string> {
  const { status, retry } = job;
  const facts = await details({
    Job: jobLabel(job),
    Description: job.description,
    State: stateOf(job),
    Error: status.error,
    Task: `${job.task ?? job.name}, in the pool ${job.executor}${status.orphaned ? ", where no executor has it" : ""}`,
    Route: job.route,
    Labels: job.labels?.join(", "),
    Hosts: job.hosts?.join(", "),
    Overlap: job.overlap,
    Timeout: job.timeout,
    Retry: retry && `up to ${plural(retry.maxAttempts, "attempt")}${retry.backoff ? `, backoff ${retry.backoff}` : ""}`,
    Recover: recovers(job) ? "yes" : job.recover === false ? "no" : undefined,
    Limits: job.limits?.map((limit) => `${limit.name ? `${limit.name}: ` : ""}${describeLimit(limit)}`).join("; "),
    "Succeed within": job.succeedWithin,
    Data: JSON.stringify(job.data),
    "Saved state": JSON.stringify(status.state),
    Source: status.source ?? "put by hand",
    Updated: time(status.updatedAt),
  });
  const triggers = await listing(status.triggers, "No triggers.", {
    TRIGGER: (each) => each.name,
    STATE: (each) => (each.state === "paused" ? `paused (${each.pausedBy.join(", ")})` : each.state),
    "NEXT FIRE": (each) => time(each.nextFireAt),
    "LAST FIRE": (each) => time(each.lastFireAt),
    SCHEDULE: (each) => each.error ?? describeTrigger(job.triggers.find(({ name }) => name === each.name)!),
  });
  return [facts, triggers, await listRuns(latest)].join("\n\n");
}
