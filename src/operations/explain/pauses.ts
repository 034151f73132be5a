/**
 * Who had paused a job at a given time. The audit log has each pause and resume; after its last entry, the present
 * state counts.
 */
import { isoTime } from "../../model/run.js";
import { EVERY_GROUP, readPausedGroups } from "../../store/jobs/paused-groups.js";
import { PAUSED_BY, type PauseScope } from "../../store/jobs/triggers.js";
import { type AuditSubject, findAuditRowsAround } from "../../store/security/audit.js";
import type { Finding } from "./answers.js";
import type { Inquiry } from "./inquiry.js";

interface Subject {
  scope: PauseScope;
  /** Its operations are `AREA.pause` and `AREA.resume`. */
  area: string;
  entries: AuditSubject;
  pausedNow: boolean;
}

async function pauseOf({ db, job }: Inquiry, subject: Subject, time: number): Promise<Finding[]> {
  const { scope, area, entries, pausedNow } = subject;
  const pause = `${area}.pause`;
  // Deleting a job ends its own pauses with no entry, so entries from before and after it was put again are kept apart.
  const own = scope === "job" || scope === "trigger";
  const period = !own ? {} : time >= job.created_at ? { since: job.created_at } : { before: job.created_at };
  const { before, after } = await findAuditRowsAround(db, { ...entries, ...period }, [pause, `${area}.resume`], time);
  const began = before?.operation === pause ? before : undefined;
  const gone = own && (!job.definition || time < job.created_at);
  if (!(after ? after.operation !== pause : gone ? began : pausedNow)) return [];
  const until = after?.made_at ?? (gone ? Math.max(job.definition ? job.created_at : job.updated_at, time) : null);
  return [{ code: "paused", scope, by: began?.actor ?? null, from: isoTime(began?.made_at), until: isoTime(until) }];
}

/** The pauses that held a trigger at `time`; without a trigger, those that held the whole job. */
export async function pausesAt(inquiry: Inquiry, time: number, trigger?: string): Promise<Finding[]> {
  const { db, job } = inquiry;
  const groups = await readPausedGroups(db);
  const named = { target: job.name, group: job.job_group };
  const subjects: Subject[] = [
    { scope: "job", area: "jobs", entries: named, pausedNow: Boolean(job.paused) },
    {
      scope: "group",
      area: "groups",
      entries: { target: null, group: job.job_group },
      pausedNow: groups.has(job.job_group),
    },
    { scope: "all", area: "cluster", entries: { target: null }, pausedNow: groups.has(EVERY_GROUP) },
  ];
  const found = trigger === undefined ? [] : await triggerPauseAt(inquiry, time, trigger);
  for (const subject of subjects) found.push(...(await pauseOf(inquiry, subject, time)));
  return found;
}

export async function triggerPauseAt(inquiry: Inquiry, time: number, trigger: string): Promise<Finding[]> {
  const { job, present } = inquiry;
  const entries = { target: job.name, group: job.job_group, detail: { trigger } };
  const pausedNow = [...present.values()].some((row) => row.name === trigger && row.paused & PAUSED_BY.trigger);
  const found = await pauseOf(inquiry, { scope: "trigger", area: "triggers", entries, pausedNow }, time);
  return found.map((each) => ({ ...each, trigger }));
}
