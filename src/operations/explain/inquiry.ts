import sql, { raw, type Sql } from "sql-template-tag";
import { runIdRange } from "../../model/ids.js";
import type { JobHistory, Version } from "../../store/jobs/versions.js";
import { FINISHED_COLUMNS, OPEN_COLUMNS, type RunRow } from "../../store/runs/record.js";
import type { JobRow } from "../../store/tables.js";
import type { Context } from "../calls/operation.js";

/** One question about one job. */
export interface Inquiry extends JobHistory, Pick<Context, "db" | "actor"> {
  job: JobRow;
  now: number;
}

export interface RunSearch {
  from?: number;
  to?: number;
  where?: Sql;
  order?: "ASC" | "DESC";
  limit: number;
}

/** A job's runs, finished or not, by their instant. */
export function findRuns({ db }: Inquiry, jobId: number, search: RunSearch): Promise<RunRow[]> {
  const [low, high] = runIdRange(jobId, search.from, search.to);
  const first = sql`ORDER BY id ${raw(search.order ?? "ASC")} LIMIT ${search.limit}`;
  const rest = sql`${db.dialect.byPrimaryKey} WHERE id > ${low} AND id < ${high} AND ${search.where ?? sql`1 = 1`} ${first}`;
  return db.all(sql`SELECT * FROM (SELECT ${OPEN_COLUMNS} FROM {open_runs} ${rest}) AS unfinished
    UNION ALL SELECT * FROM (SELECT ${FINISHED_COLUMNS} FROM {runs} ${rest}) AS finished ${first}`);
}

/** The first of the job's finished runs, going back from `to`, that passes the test. */
export function findFinished({ db, job }: Inquiry, to: number, where: Sql): Promise<RunRow | undefined> {
  const [low, high] = runIdRange(job.id, 0, to);
  return db.one(sql`SELECT ${FINISHED_COLUMNS} FROM {runs} ${db.dialect.byPrimaryKey}
    WHERE id > ${low} AND id < ${high} AND ${where} ORDER BY id DESC LIMIT 1`);
}

export function presentVersion({ versions }: Inquiry): Version | undefined {
  return versions.find((version) => version.until === Infinity);
}

/** Those that have started come first. */
export function findOpen({ db, job }: Inquiry, limit: number): Promise<RunRow[]> {
  const [low, high] = runIdRange(job.id);
  return db.all(sql`SELECT ${OPEN_COLUMNS} FROM {open_runs} ${db.dialect.byPrimaryKey}
    WHERE id > ${low} AND id < ${high} ORDER BY wake_at, id LIMIT ${limit}`);
}
