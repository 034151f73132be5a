/** A job's definition in the form in which its row stores it. No I/O. */
import { CarillonError } from "../../model/errors.js";
import type { JobKey } from "../../model/fields.js";
import { hashText } from "../../model/ids.js";
import type { JobDefinition } from "../../model/job.js";
import { jobLabel } from "../../model/job-label.js";
import { checkPlacement } from "../../model/placement.js";
import { limitsSchema } from "../../model/run-limit.js";
import type { Trigger } from "../../model/trigger.js";
import { parseDuration } from "../../time/duration.js";
import { hasBoundedJitter, Jitter, Leeway, NO_JITTER } from "../../time/jitter.js";
import { ScheduleError } from "../../time/spec.js";
import type { JobRow } from "../tables.js";
import type { Calendars } from "./calendars.js";
import { keyOf, keyText } from "./rows.js";

export type NamedTrigger = Trigger & { name: string };

/** A definition in which every trigger has its name. */
export type StoredJob = Omit<JobDefinition, "triggers"> & { triggers: NamedTrigger[] };

/**
 * Throws if a duration is damaged. They are checked on reading, because an error later would fail a whole batch of
 * runs.
 */
export function checkDurations({ timeout, retry, succeedWithin }: Partial<StoredJob>): void {
  for (const text of [timeout, retry?.backoff, retry?.maxBackoff, succeedWithin]) if (text) parseDuration(text);
}

/** Undefined if the job is deleted, or its row is damaged. */
export function definitionOf(row: Pick<JobRow, "definition">): StoredJob | undefined {
  try {
    const definition = JSON.parse(row.definition ?? "") as StoredJob;
    checkDurations(definition);
    checkPlacement(definition);
    if (definition.limits !== undefined) limitsSchema.parse(definition.limits);
    return definition.triggers.every((trigger) => trigger.name) ? definition : undefined;
  } catch {
    return undefined;
  }
}

export function requireDefinition(row: Pick<JobRow, "job_group" | "name" | "definition">): StoredJob {
  const definition = definitionOf(row);
  if (definition) return definition;
  throw new CarillonError(
    "conflict",
    `the stored definition of ${jobLabel(keyOf(row))} is unreadable; put the job again`,
  );
}

export function calendarNames(triggers: Trigger[]): string[] {
  return [...new Set(triggers.flatMap((trigger) => trigger.exclude ?? []).filter((each) => typeof each === "string"))];
}

/** This job's jitter as it is away from the trigger's end and its excluded times. */
export function unboundedJitterOf(key: JobKey, { jitter }: Trigger): Jitter {
  return jitter ? new Jitter(hashText(`jitter\n${keyText(key)}`) / 2 ** 32, parseDuration(jitter)) : NO_JITTER;
}

/** When this job's trigger starts the run for each instant. */
export function jitterOf(key: JobKey, trigger: Trigger, calendars: Calendars): Jitter {
  const unbounded = unboundedJitterOf(key, trigger);
  if (!hasBoundedJitter(trigger)) return unbounded;
  try {
    const leeway = new Leeway(trigger, calendars);
    return new Jitter(unbounded.share, leeway.most, leeway);
  } catch (error) {
    // Compiling the schedule reports the fault. A view of the trigger, or of its past runs, must not fail for it.
    if (error instanceof ScheduleError) return unbounded;
    throw error;
  }
}

/** The stored calendars that `jitterOf` needs for these triggers. */
export function calendarsLimitingJitter(triggers: Trigger[]): string[] {
  return calendarNames(triggers.filter((trigger) => trigger.jitter));
}

/** Whether it is a `dependsOn` trigger that needs the runs of several jobs together. `failure` is content with one. */
export function joinsRuns({ dependsOn = [], on }: Trigger): boolean {
  return dependsOn.length > 1 && on !== "failure";
}

/** The jobs that a `dependsOn` trigger names. */
export function upstreamsOf(group: string, trigger: Trigger): JobKey[] {
  return (trigger.dependsOn ?? []).map((each) => (typeof each === "string" ? { group, name: each } : each));
}
