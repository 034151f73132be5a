/** A mark is a run in brief, for pages that show the recent runs of many jobs at once. */
import { z } from "zod";
import { isoTime, runSchema, type RunState } from "../../model/run.js";
import { type MarkRow, type MarkSearch, readMarkRows } from "../../store/runs/marks.js";
import type { Session } from "../../store/session.js";

const { id, state, scheduledAt, startedAt, finishedAt } = runSchema.shape;
export const runMarkSchema = z.object({ id, state, scheduledAt, startedAt, finishedAt }).meta({ id: "RunMark" });
export type RunMark = z.output<typeof runMarkSchema>;

function markOf(row: MarkRow): RunMark {
  return {
    id: row.id,
    state: row.cancelled && row.state === "pending" ? "cancelled" : (row.state as RunState),
    scheduledAt: isoTime(row.scheduled_at),
    startedAt: isoTime(row.started_at),
    finishedAt: isoTime(row.finished_at),
  };
}

/** Each job's last `limit` runs, by job id, latest instant first. */
export async function readMarks(session: Session, search: MarkSearch): Promise<Map<number, RunMark[]>> {
  // Runs of one instant go by when they began, which their ids do not tell: a backfill's is later than the failed one.
  const began = (mark: RunMark): string => mark.scheduledAt + (mark.startedAt ?? mark.finishedAt ?? "~");
  const latestFirst = (a: RunMark, b: RunMark): number => Number(began(a) < began(b)) - Number(began(a) > began(b));
  const byJob = await readMarkRows(session, search);
  return new Map([...byJob].map(([jobId, rows]) => [jobId, rows.map(markOf).sort(latestFirst)]));
}
