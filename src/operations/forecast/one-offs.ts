/** One-off work that is already scheduled, as one job for each group and pool. */
import type { Groups } from "../../store/filters.js";
import { keyText } from "../../store/jobs/rows.js";
import { countOneOffsBySecond, findDueTimeAfter } from "../../store/runs/open-counts.js";
import type { Session } from "../../store/session.js";
import { SECOND } from "../../time/civil.js";
import { fixedTimetable, type ForecastJob, type Span } from "./read.js";

const RUNS_PER_PAGE = 1000;

/** The end of the second in which a page of runs from `from` ends. */
async function pageEnd(db: Session, from: number, to: number): Promise<number> {
  const last = await findDueTimeAfter(db, { from, to, skip: RUNS_PER_PAGE });
  return last === undefined ? to : (Math.floor(last / SECOND) + 1) * SECOND;
}

export async function readOneOffs(db: Session, groups: Groups, span: Span): Promise<ForecastJob[]> {
  const jobs = new Map<string, ForecastJob>();
  for (let from = span.from, to; from < span.to; from = to) {
    to = await pageEnd(db, from, span.to);
    for (const { job_group: group, pool, due, size } of await countOneOffsBySecond(db, { from, to, groups })) {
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
      job.streams.push({ job, trigger: "", timetable, since: 0, shift: 0, share: 0, size, movable: false });
    }
  }
  return [...jobs.values()];
}
