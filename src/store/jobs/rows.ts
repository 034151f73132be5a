/** Queries on `jobs`, which has a row for each job. A deleted job keeps its row, with no definition. */
import sql, { empty } from "sql-template-tag";
import { CarillonError } from "../../model/errors.js";
import type { JobKey } from "../../model/fields.js";
import { DEFAULT_GROUP, jobLabel } from "../../model/job-label.js";
import { outdatedSnapshot } from "../borrowed-session.js";
import { allOf, contains } from "../filters.js";
import { ROWS_PER_TURN, type Session, slices } from "../session.js";
import { type JobRow, jobs } from "../tables.js";

/** A job's key as one string. Names cannot hold control characters, so the line break is unambiguous. */
export function keyText({ group, name }: JobKey): string {
  return `${group}\n${name}`;
}

export function keyOf(row: Pick<JobRow, "job_group" | "name">): JobKey {
  return { group: row.job_group, name: row.name };
}

async function readJobs(session: Session, keys: JobKey[], lock: boolean): Promise<Map<string, JobRow>> {
  const found = new Map<string, JobRow>();
  const { dialect } = session;
  for (const some of slices(keys, ROWS_PER_TURN)) {
    const wanted = dialect.rows(
      [
        ["job_group", "name"],
        ["name", "name"],
      ],
      some.map(({ group, name }) => ({ job_group: group, name })),
    );
    // MySQL refuses a locking read that names JSON_TABLE at its top level.
    const rows =
      await session.all<JobRow>(sql`SELECT t.* FROM (SELECT * FROM ${wanted}) r ${dialect.joinInOrder} {jobs} t ${dialect.byPrimaryKey}
      WHERE t.job_group = r.job_group AND t.name = r.name ${lock ? dialect.forUpdate : empty}`);
    for (const row of rows) found.set(keyText(keyOf(row)), row);
  }
  return found;
}

/** Includes deleted jobs. */
export async function findJobs(session: Session, keys: JobKey[], lock = false): Promise<Map<string, JobRow>> {
  if (!lock || !session.committed) return readJobs(session, keys, lock);
  const committed = await readJobs(session.committed, keys, false);
  let present = keys;
  if (session.dialect.locksGaps) {
    const others = keys.filter((key) => !committed.has(keyText(key)));
    const own = await readJobs(session, others, false);
    present = keys.filter((key) => committed.has(keyText(key)) || own.has(keyText(key)));
  }
  const found = await readJobs(session, present, true);
  const unseen = [...committed].find(([key, row]) => row.definition && !found.has(key));
  if (unseen) throw outdatedSnapshot(`${jobLabel(keyOf(unseen[1]))} was created`);
  return found;
}

/** Includes a deleted job. */
export async function findJob(session: Session, key: JobKey, lock = false): Promise<JobRow | undefined> {
  const [row] = (await findJobs(session, [key], lock)).values();
  return row;
}

/** Throws `not-found` if the job does not exist or is deleted. */
export async function requireJob(session: Session, key: JobKey, lock = false): Promise<JobRow> {
  const row = await findJob(session, key, lock);
  if (row?.definition) return row;
  const where = key.group === DEFAULT_GROUP ? "in the default group" : `in the group "${key.group}"`;
  throw new CarillonError("not-found", `there is no job "${key.name}" ${where}`);
}

export type JobIdentity = Pick<JobRow, "id" | "job_group" | "name">;

/** By group and name, within each slice of `ids`. Includes deleted jobs. */
export function readJobIdentities(session: Session, ids: number[]): Promise<JobIdentity[]> {
  return session.allAmong(
    "bigint",
    ids,
    (among) => sql`SELECT id, job_group, name FROM {jobs} WHERE id ${among} ORDER BY job_group, name`,
  );
}

/** The ids of a group's jobs, or with no group of all jobs. Includes deleted jobs. */
export async function readJobIds(session: Session, group: string | undefined): Promise<number[]> {
  const rows = await session.all<{ id: number }>(
    sql`SELECT id FROM {jobs} WHERE ${allOf(group && sql`job_group = ${group}`)}`,
  );
  return rows.map((row) => row.id);
}

/** A page at a time, by name. */
export async function* readJobsOfGroup(session: Session, group: string): AsyncGenerator<JobRow[]> {
  for (let after = ""; ;) {
    const page = await session.all<JobRow>(sql`SELECT * FROM {jobs} ${session.dialect.byPrimaryKey}
      WHERE job_group = ${group} AND definition IS NOT NULL AND name > ${after} ORDER BY name LIMIT ${ROWS_PER_TURN}`);
    yield page;
    if (page.length < ROWS_PER_TURN) return;
    after = page.at(-1)!.name;
  }
}

export function readJobsOfSource(session: Session, source: string): Promise<JobRow[]> {
  return session.all(sql`SELECT * FROM {jobs} WHERE source = ${source}`);
}

export async function readJobKeysOfSource(session: Session, source: string): Promise<JobKey[]> {
  const rows = await session.all<JobIdentity>(sql`SELECT job_group, name FROM {jobs} WHERE source = ${source}`);
  return rows.map(keyOf);
}

export async function readJobsUsingCalendar(session: Session, name: string, lock = false): Promise<JobRow[]> {
  const rows = await session.all<JobRow>(sql`SELECT * FROM {jobs} t
    WHERE calendars IS NOT NULL AND ${contains("calendars", JSON.stringify(name))} ${lock ? session.dialect.forUpdate : empty}`);
  // The search in SQL ignores case and can match across names, so it may find too many.
  return rows.filter((row) => (JSON.parse(row.calendars!) as string[]).includes(name));
}

/** If another writer creates one of these first, the duplicate key makes the transaction start again. */
export function insertJobs(tx: Session, rows: JobRow[]): Promise<void> {
  return tx.insert(jobs, rows);
}

const NON_KEY_COLUMNS = Object.keys(jobs.columns).filter((name) => !jobs.key.includes(name)) as (keyof JobRow)[];

/** Writes every column. */
export function updateJobs(tx: Session, rows: JobRow[]): Promise<number> {
  return tx.update(jobs, rows, { set: NON_KEY_COLUMNS });
}

/** Sets the job's own flag only. What stops its fires is the bit on each of its triggers. */
export function setJobPaused(tx: Session, { group, name }: JobKey, paused: boolean): Promise<number> {
  return tx.update(jobs, [{ job_group: group, name, paused: Number(paused) }], { set: ["paused"] });
}

export function setJobDeclared(tx: Session, { group, name }: JobKey, declared: string): Promise<number> {
  return tx.update(jobs, [{ job_group: group, name, declared }], { set: ["declared"] });
}

/** Deleted jobs are left out. */
export function readLiveJobs(session: Session, ids: readonly number[]): Promise<JobRow[]> {
  return session.allAmong(
    "bigint",
    ids,
    (among) => sql`SELECT * FROM {jobs} WHERE id ${among} AND definition IS NOT NULL`,
  );
}

/** Those whose definitions seem to have limits. No index finds them. */
export function readJobsWithLimits(session: Session, limit: number): Promise<JobRow[]> {
  return session.all(sql`SELECT * FROM {jobs} WHERE definition LIKE '%"limits":[{%' LIMIT ${limit}`);
}
