/** Queries on `jobs`, which has a row for each job. A deleted job keeps its row, with no definition. */
import sql, { empty } from "sql-template-tag";
import { CarillonError } from "../../model/errors.js";
import type { JobKey } from "../../model/fields.js";
import { DEFAULT_GROUP } from "../../model/job-label.js";
import { ROWS_PER_TURN, type Session, slices } from "../session.js";
import type { JobRow } from "../tables.js";

/** A job's key as one string. Names cannot hold control characters, so the line break is unambiguous. */
export function keyText({ group, name }: JobKey): string {
  return `${group}\n${name}`;
}

export function keyOf(row: Pick<JobRow, "job_group" | "name">): JobKey {
  return { group: row.job_group, name: row.name };
}

/** Includes deleted jobs. */
export async function findJobs(session: Session, keys: JobKey[], lock = false): Promise<Map<string, JobRow>> {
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
      await session.all<JobRow>(sql`SELECT t.* FROM (SELECT * FROM ${wanted}) r CROSS JOIN {jobs} t ${dialect.byPrimaryKey}
      WHERE t.job_group = r.job_group AND t.name = r.name ${lock ? dialect.forUpdate : empty}`);
    for (const row of rows) found.set(keyText(keyOf(row)), row);
  }
  return found;
}

export async function requireJob(session: Session, key: JobKey, lock = false): Promise<JobRow> {
  const [row] = (await findJobs(session, [key], lock)).values();
  if (row?.definition) return row;
  const where = key.group === DEFAULT_GROUP ? "in the default group" : `in the group "${key.group}"`;
  throw new CarillonError("not-found", `there is no job "${key.name}" ${where}`);
}
