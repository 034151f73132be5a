/** One-off work that is already scheduled, as one job for each group and pool. */
import sql, { type Sql } from "sql-template-tag";
import { keyText } from "../../store/jobs/rows.js";
import type { Session } from "../../store/session.js";
import { SECOND } from "../../time/civil.js";
import { fixedTimetable, type Job, type Span } from "./read.js";

const RUNS_PER_PAGE = 1000;

interface Due {
  job_group: string;
  pool: string;
  due: number;
  size: number;
}

/** The end of the second in which a page of runs from `from` ends. */
async function pageEnd(db: Session, from: number, to: number): Promise<number> {
  const last = await db.one<{ wake_at: number }>(
    sql`SELECT wake_at FROM {open_runs} WHERE wake_at >= ${from} AND wake_at < ${to}
      ORDER BY wake_at LIMIT 1 OFFSET ${RUNS_PER_PAGE}`,
  );
  return last ? (Math.floor(last.wake_at / SECOND) + 1) * SECOND : to;
}

function readDue(db: Session, visible: Sql, from: number, to: number): Promise<Due[]> {
  return db.all(
    sql`SELECT job_group, pool, wake_at - wake_at % 1000 AS due, COUNT(*) AS size FROM {open_runs}
      WHERE wake_at >= ${from} AND wake_at < ${to} AND job_name IS NULL AND cancelled = 0 AND ${visible}
      AND NOT EXISTS (SELECT 1 FROM {paused_groups} p WHERE p.job_group IN ({open_runs}.job_group, ''))
      GROUP BY job_group, pool, wake_at - wake_at % 1000`,
  );
}

export async function readOneOffs(db: Session, visible: Sql, span: Span): Promise<Job[]> {
  const jobs = new Map<string, Job>();
  for (let from = span.from, to; from < span.to; from = to) {
    to = await pageEnd(db, from, span.to);
    for (const { job_group: group, pool, due, size } of await readDue(db, visible, from, to)) {
      const key = keyText({ group, name: pool });
      const job = jobs.get(key) ?? {
        id: 0,
        group,
        name: null,
        pool,
        overlap: "allow",
        broadcast: false,
        duration: 0,
        source: "assumed",
        streams: [],
      };
      jobs.set(key, job);
      const timetable = fixedTimetable([{ first: due, step: 0, count: 1, gap: Infinity }]);
      job.streams.push({ job, trigger: "", timetable, since: 0, shift: 0, size, movable: false });
    }
  }
  return [...jobs.values()];
}
