import { jobLabel } from "../model/job-label.js";
import type { Trigger } from "../model/trigger.js";
import type { Job } from "../operations/job-view.js";
import { describeSchedule } from "../schedule/describe.js";
import { listing, time } from "./kit/output.js";

export function describeTrigger(trigger: Trigger): string {
  if (!trigger.dependsOn) return describeSchedule(trigger);
  return `After ${trigger.dependsOn.map((job) => (typeof job === "string" ? job : jobLabel(job))).join(" and ")}`;
}

export function stateOf({ status: { error, paused, triggers } }: Job): string {
  const has = (state: string): boolean => triggers.some((trigger) => trigger.state === state);
  if (error || has("broken")) return "broken";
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
