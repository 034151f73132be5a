/** Why a job is, or is not, running now. */
import { isoTime } from "../../model/run.js";
import { jitterOf } from "../../store/jobs/definitions.js";
import { keyOf } from "../../store/jobs/rows.js";
import { PAUSED_BY } from "../../store/jobs/triggers.js";
import type { PlacedTrigger } from "../../store/jobs/versions.js";
import { findLastFinishedRun, findOpenRunsOfJob } from "../../store/runs/of-job.js";
import { whyJobsNeverMeet } from "../definitions/shared-instants.js";
import type { Finding } from "./answers.js";
import { type Inquiry, presentVersion } from "./inquiry.js";
import { missingProcesses, obstacles } from "./obstacles.js";
import { pausesAt, triggerPauseAt } from "./pauses.js";
import { about, explainRun } from "./records.js";
import { explainDependent } from "./upstream.js";

const RUNS_SHOWN = 5;

/** About an instant that the trigger has yet to fire. It says nothing of pauses, which the caller adds. */
export async function explainUnfired(inquiry: Inquiry, trigger: PlacedTrigger, instant: number): Promise<Finding[]> {
  const row = inquiry.present.get(trigger.number)!;
  if (row.error) return [{ code: "broken", trigger: row.name, error: JSON.parse(row.error) as string }];
  if (row.paused) return [];
  const due = jitterOf(keyOf(inquiry.job), trigger.spec, inquiry.calendars).startOf(instant);
  return about(
    row.name,
    instant,
    due > inquiry.now ? [{ code: "upcoming", firesAt: isoTime(due) }] : await obstacles(inquiry),
  );
}

async function explainTrigger(inquiry: Inquiry, trigger: PlacedTrigger, busy: boolean): Promise<Finding[]> {
  const { name, number, spec } = trigger;
  const row = inquiry.present.get(number)!;
  const paused = row.paused & PAUSED_BY.trigger ? await triggerPauseAt(inquiry, inquiry.now + 1, name) : [];
  const error = await whyJobsNeverMeet(inquiry.db, inquiry.job, spec, inquiry.actor);
  if (error) return [...paused, { code: "broken", trigger: name, error }];
  if (spec.dependsOn) return [...paused, ...(await explainDependent(inquiry, trigger, { order: "DESC" }))];
  if (row.next_at !== null) return [...paused, ...(await explainUnfired(inquiry, trigger, row.next_at))];
  // A `delay` gets its next time when its run ends.
  return spec.delay && busy
    ? paused
    : [{ code: "finished", trigger: name, lastAt: row.ordinal > 0 ? isoTime(row.last_at) : null }];
}

export async function explainPresent(inquiry: Inquiry): Promise<Finding[]> {
  const { db, job, now } = inquiry;
  const found: Finding[] = [];
  const open = await findOpenRunsOfJob(db, job.id, RUNS_SHOWN);
  for (const row of open) found.push(...(await explainRun(inquiry, row)));

  const version = presentVersion(inquiry);
  if (!job.definition) return [{ code: "deleted", deletedAt: isoTime(job.updated_at) }, ...found];
  if (!version) return [{ code: "broken", error: "its stored definition is unreadable; put the job again" }, ...found];

  found.push(...(await pausesAt(inquiry, now + 1)));
  for (const trigger of version.triggers) found.push(...(await explainTrigger(inquiry, trigger, open.length > 0)));
  if (version.triggers.length === 0) found.push({ code: "no-triggers" });
  found.push(...(await missingProcesses(inquiry)));
  const last = open.length === 0 && (await findLastFinishedRun(db, job.id));
  return last ? [...found, ...(await explainRun(inquiry, last))] : found;
}
