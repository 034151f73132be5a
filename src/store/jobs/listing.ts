/** Lists and counts of jobs for users. Deleted jobs are left out. */
import sql, { empty, join, type Sql } from "sql-template-tag";
import { allOf, contains, type Groups, inGroups, labelOf, type Page } from "../filters.js";
import type { Session } from "../session.js";
import type { JobRow } from "../tables.js";
import { EVERY_GROUP, groupIsPaused } from "./paused-groups.js";

export interface JobFilter {
  groups: Groups;
  /** Part of the name, group or task, or of `group/name`. */
  search?: string | undefined;
  pool?: string | undefined;
  source?: string | undefined;
  /** By a pause of the job, its group or everything. */
  paused?: boolean | undefined;
}

const IS_PAUSED = sql`(j.paused = 1 OR ${groupIsPaused("j")})`;

function isFoundBy(search: string): Sql {
  const texts = search.includes("/") ? [labelOf("name"), "task"] : ["name", "job_group", "task"];
  const tests = texts.map((text) => contains(text, search));
  return sql`(${join(tests, " OR ")})`;
}

/** A test on the table `jobs`, named `j`. */
function matching(session: Session, { groups, search, pool, source, paused }: JobFilter): Sql {
  return allOf(
    inGroups(session, groups),
    sql`definition IS NOT NULL`,
    search && isFoundBy(search),
    pool && sql`pool = ${pool}`,
    source && sql`source = ${source}`,
    paused !== undefined && (paused ? IS_PAUSED : sql`NOT ${IS_PAUSED}`),
  );
}

/** By group and name. */
export async function listJobs(
  session: Session,
  { after, limit, ...filter }: JobFilter & Page<[group: string, name: string]>,
): Promise<JobRow[]> {
  // The rest of the cursor's group, then the later groups: two ranges that every database reads from the key. MariaDB
  // would sort all of a single group if it were told to order that by group as well.
  const order = filter.groups?.length === 1 ? sql`ORDER BY name` : sql`ORDER BY job_group, name`;
  const ranges = after
    ? [sql`job_group = ${after[0]} AND name > ${after[1]} ORDER BY name`, sql`job_group > ${after[0]} ${order}`]
    : [sql`${allOf()} ${order}`];
  const index = filter.source ? empty : session.dialect.byPrimaryKey;
  const rows: JobRow[] = [];
  for (const range of ranges) {
    const query = sql`SELECT * FROM {jobs} j ${index} WHERE ${matching(session, filter)} AND ${range} LIMIT ${limit}`;
    if (rows.length < limit) rows.push(...(await session.all<JobRow>(query)));
  }
  return rows.slice(0, limit);
}

/** All that match, by group and name. */
export function listDefinitions(
  session: Session,
  filter: JobFilter,
): Promise<Pick<JobRow, "job_group" | "name" | "definition">[]> {
  return session.all(
    sql`SELECT job_group, name, definition FROM {jobs} j WHERE ${matching(session, filter)} ORDER BY job_group, name`,
  );
}

/** The groups that have jobs or are paused, by name. */
export function listGroups(
  session: Session,
  { groups, after, limit }: { groups: Groups } & Page<string>,
): Promise<{ name: string; jobs: number }[]> {
  const filter = allOf(inGroups(session, groups), sql`job_group > ${after ?? EVERY_GROUP}`);
  return session.all(sql`SELECT job_group AS name, SUM(total) AS jobs FROM (
      SELECT job_group, COUNT(*) AS total FROM {jobs} WHERE ${filter} AND definition IS NOT NULL GROUP BY job_group
      UNION ALL SELECT job_group, 0 FROM {paused_groups} WHERE ${filter}
    ) AS listed GROUP BY job_group ORDER BY job_group LIMIT ${limit}`);
}

export function countJobsByPool(session: Session, filter: JobFilter): Promise<{ pool: string; jobs: number }[]> {
  return session.all(
    sql`SELECT pool, COUNT(*) AS jobs FROM {jobs} j WHERE ${matching(session, filter)} GROUP BY pool ORDER BY pool`,
  );
}
