/** Runs in brief, for pages that show many jobs at once. Everything here reads short ranges of the runs' key. */
import sql, { join, raw } from "sql-template-tag";
import { z } from "zod";
import { jobIdOfRun } from "../../model/ids.js";
import { isoTime, runSchema, type RunState } from "../../model/run.js";
import type { RunRow } from "../../store/runs/record.js";
import { type Session, slices } from "../../store/session.js";

const { id, state, scheduledAt, startedAt, finishedAt } = runSchema.shape;
export const runMarkSchema = z.object({ id, state, scheduledAt, startedAt, finishedAt }).meta({ id: "RunMark" });
export type RunMark = z.output<typeof runMarkSchema>;

const COLUMNS = raw("id, state, scheduled_at, started_at");
// Each job costs two parts of a UNION, and planning grows faster than their number.
const JOBS_PER_STATEMENT = 10;

function markOf(row: RunRow): RunMark {
  return {
    id: row.id,
    state: row.cancelled && row.state === "pending" ? "cancelled" : (row.state as RunState),
    scheduledAt: isoTime(row.scheduled_at),
    startedAt: isoTime(row.started_at),
    finishedAt: isoTime(row.finished_at),
  };
}

/** The last `count` runs in each of these ranges of ids, one range to a job. By job id, latest instant first. */
export async function readMarks(
  session: Session,
  ranges: [low: string, high: string][],
  count: number,
): Promise<Map<number, RunMark[]>> {
  const { byPrimaryKey } = session.dialect;
  const marks = new Map<number, RunMark[]>();
  for (const some of slices(ranges, JOBS_PER_STATEMENT)) {
    const queries = some.flatMap(([low, high]) => {
      const last = sql`${byPrimaryKey} WHERE id > ${low} AND id < ${high} ORDER BY id DESC LIMIT ${count}`;
      return [
        sql`SELECT ${COLUMNS}, NULL + 0 AS finished_at, cancelled FROM {open_runs} ${last}`,
        sql`SELECT ${COLUMNS}, finished_at, 0 AS cancelled FROM {runs} ${last}`,
      ];
    });
    const parts = queries.map((query, i) => sql`SELECT * FROM (${query}) AS ${raw(`part${i}`)}`);
    for (const row of await session.all<RunRow>(sql`${join(parts, " UNION ALL ")} ORDER BY id DESC`)) {
      const own = marks.get(jobIdOfRun(row.id)) ?? [];
      if (own.length < count) marks.set(jobIdOfRun(row.id), [...own, markOf(row)]);
    }
  }
  // Ids order runs by instant only, and a backfill's must still follow the failure that it makes good.
  const began = (mark: RunMark): string => mark.scheduledAt + (mark.startedAt ?? mark.finishedAt ?? "~");
  for (const own of marks.values()) own.sort((a, b) => Number(began(a) < began(b)) - Number(began(a) > began(b)));
  return marks;
}
