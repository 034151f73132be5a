/** One-off work that is already scheduled, as one job for each group and pool. */
import type { LimitUse } from "../../runs/limits/uses.js";
import type { Groups } from "../../store/filters.js";
import { keyText } from "../../store/jobs/rows.js";
import { countWaitingRuns } from "../../store/limits/waiting.js";
import { countOneOffsBySecond, findDueTimeAfter } from "../../store/runs/open-counts.js";
import type { Session } from "../../store/session.js";
import { SECOND } from "../../time/civil.js";
import { withLimits } from "../limits/of-runs.js";
import { fixedTimetable, type ForecastJob, type Span } from "./read.js";

const RUNS_PER_PAGE = 1000;
const BACKLOGS_READ = 2000;

/** The end of the second in which a page of runs from `from` ends. */
async function pageEnd(db: Session, from: number, to: number): Promise<number> {
  const last = await findDueTimeAfter(db, { from, to, skip: RUNS_PER_PAGE });
  return last === undefined ? to : (Math.floor(last / SECOND) + 1) * SECOND;
}

export async function readOneOffs(db: Session, groups: Groups, span: Span, now: number): Promise<ForecastJob[]> {
  const jobs = new Map<string, ForecastJob>();
  const add = (group: string, pool: string, due: number, size: number, limits: LimitUse[] | undefined): void => {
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
    job.streams.push({ job, trigger: "", timetable, since: 0, shift: 0, share: 0, size, movable: false, limits });
  };

  // What waits for a limit now has yet to run, and is ahead of all that comes due later.
  const backlog = { dueBy: span.from - 1, each: "lane", groups, limit: BACKLOGS_READ } as const;
  for (const { row, size, uses } of span.from <= now ? await withLimits(db, await countWaitingRuns(db, backlog)) : [])
    if (row.job_name === null) add(row.job_group, row.pool, span.from, size, uses);

  const limitsByLane = new Map<string | null, LimitUse[] | undefined>([[null, undefined]]);
  for (let from = span.from, to; from < span.to; from = to) {
    to = await pageEnd(db, from, span.to);
    const counts = await countOneOffsBySecond(db, { from, to, groups });
    const newLanes = new Map(
      counts.filter((each) => !limitsByLane.has(each.limited_lane)).map((each) => [each.limited_lane, each]),
    );
    for (const { limited_lane: lane, uses } of await withLimits(db, [...newLanes.values()]))
      limitsByLane.set(lane, uses);
    for (const { job_group: group, pool, due, size, limited_lane: lane } of counts)
      add(group, pool, due, size, limitsByLane.get(lane));
  }
  return [...jobs.values()];
}
