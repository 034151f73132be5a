/** Who had paused a job at a given time. The audit log has each pause and resume; the present state closes the story. */
import sql, { type Sql } from "sql-template-tag";
import { isoTime } from "../../model/run.js";
import { EVERY_GROUP, readPausedGroups } from "../../store/jobs/paused-groups.js";
import { PAUSED_BY, type PauseScope } from "../../store/jobs/triggers.js";
import type { Finding } from "./answers.js";
import type { Inquiry } from "./inquiry.js";

interface Entry {
  made_at: number;
  actor: string;
  operation: string;
}

interface Subject {
  scope: PauseScope;
  area: string;
  where: Sql;
  pausedNow: boolean;
}

async function pauseOf({ db, job }: Inquiry, subject: Subject, time: number): Promise<Finding[]> {
  const { scope, area, where, pausedNow } = subject;
  const pause = `${area}.pause`;
  // Deleting a job ends the pauses of its own, and leaves no resume behind.
  const own = scope === "job" || scope === "trigger";
  const sameLife = !own
    ? sql`1 = 1`
    : time >= job.created_at
      ? sql`made_at >= ${job.created_at}`
      : sql`made_at < ${job.created_at}`;
  const entries = sql`SELECT made_at, actor, operation FROM {audit}
    WHERE ${where} AND operation IN (${pause}, ${`${area}.resume`}) AND ${sameLife}`;
  const before = await db.one<Entry>(sql`${entries} AND made_at < ${time} ORDER BY id DESC LIMIT 1`);
  const after = await db.one<Entry>(sql`${entries} AND made_at >= ${time} ORDER BY id LIMIT 1`);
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
  const named = sql`target = ${job.name} AND job_group = ${job.job_group}`;
  const subjects: Subject[] = [
    { scope: "job", area: "jobs", where: named, pausedNow: Boolean(job.paused) },
    {
      scope: "group",
      area: "groups",
      where: sql`target IS NULL AND job_group = ${job.job_group}`,
      pausedNow: groups.has(job.job_group),
    },
    { scope: "all", area: "cluster", where: sql`target IS NULL`, pausedNow: groups.has(EVERY_GROUP) },
  ];
  const found = trigger === undefined ? [] : await triggerPauseAt(inquiry, time, trigger);
  for (const subject of subjects) found.push(...(await pauseOf(inquiry, subject, time)));
  return found;
}

export async function triggerPauseAt(inquiry: Inquiry, time: number, trigger: string): Promise<Finding[]> {
  const { job, present } = inquiry;
  const where = sql`target = ${job.name} AND job_group = ${job.job_group} AND detail = ${JSON.stringify({ trigger })}`;
  const pausedNow = [...present.values()].some((row) => row.name === trigger && row.paused & PAUSED_BY.trigger);
  const found = await pauseOf(inquiry, { scope: "trigger", area: "triggers", where, pausedNow }, time);
  return found.map((each) => ({ ...each, trigger }));
}
