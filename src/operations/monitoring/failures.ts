/**
 * Which jobs are failing. The latest failures in history are read only up to a limit, and a busy job can crowd a quiet one
 * out of them. So open alerts are read too: each failing job has one, however long ago it failed.
 */
import { z } from "zod";
import { fireOfRun, jobIdOfRun } from "../../model/ids.js";
import { FAILURE_STATES, isFailure, type Run, runSchema } from "../../model/run.js";
import type { Groups } from "../../store/filters.js";
import { findDeletedJobs } from "../../store/jobs/deleted.js";
import { readRuns } from "../../store/runs/by-id.js";
import { type FailedRun, readFailuresSince } from "../../store/runs/finished-lately.js";
import { viewRun } from "../../store/runs/record.js";
import { findRetryingRuns, readAlertedFailures, type RetryingRun } from "../../store/runs/troubled.js";
import type { Session } from "../../store/session.js";
import { readMarks, type RunMark, runMarkSchema } from "../runs/marks.js";

const ROWS_READ = 1000;
const LISTED = 20;

const failingSchema = z.object({
  latest: runSchema,
  count: z.int(),
  recent: z.array(runMarkSchema).describe("The job's last runs, however they ended; none for one-off work"),
  recovered: z.boolean().describe("The job has succeeded since"),
});

export const failuresSchema = z.object({
  failing: z
    .array(failingSchema)
    .describe(`Up to ${LISTED} that have not recovered, even from before \`minutes\`, and then as many that have`),
  moreFailing: z.boolean().describe("There are more failures than are listed and counted here"),
  retrying: z
    .array(runSchema)
    .describe("For each other job or one-off task, a run that has failed an attempt and is being tried again"),
  unlisted: z.int().describe("At least this many more are failing or retrying"),
});

type Failing = z.output<typeof failingSchema>;

/** The latest failure of a job, or of a task's one-off work. */
type Candidate = FailedRun & { count: number; isAlerted: boolean };

/** One-off work is gathered by its group and task, as it has no job. */
const subjectOf = (group: string, job: string | null, task: string): string => JSON.stringify([group, job ?? [task]]);
const subjectOfRow = (row: RetryingRun): string => subjectOf(row.job_group, row.job_name, row.task);
const subjectOfFailing = ({ latest }: Failing): string => subjectOf(latest.group, latest.job, latest.task);

async function findCandidates(
  db: Session,
  groups: Groups,
  since: number,
): Promise<{ candidates: Candidate[]; isCut: boolean }> {
  const search = { groups, limit: ROWS_READ };
  const [alerted, ...byState] = await Promise.all([
    readAlertedFailures(db, search),
    ...FAILURE_STATES.map((state) => readFailuresSince(db, { state, since, ...search })),
  ]);
  const gathered = new Map<string, Candidate>();
  const gather = (row: FailedRun, count: number): Candidate => {
    const key = subjectOfRow(row);
    return gathered.get(key) ?? gathered.set(key, { ...row, count, isAlerted: false }).get(key)!;
  };
  for (const row of byState.flat().sort((a, b) => b.finished_at - a.finished_at)) gather(row, 0).count++;
  for (const row of alerted) gather(row, row.total).isAlerted = true;
  const all = [...gathered.values()].sort((a, b) => b.finished_at - a.finished_at);
  const deleted = await findDeletedJobs(
    db,
    all.map((row) => jobIdOfRun(row.id)),
  );
  return {
    candidates: all.filter((row) => !deleted.has(jobIdOfRun(row.id))),
    isCut: [alerted, ...byState].some((rows) => rows.length === ROWS_READ),
  };
}

/** One part of a broadcast does not make up for another. */
function hasRecovered(failure: Run, recent: RunMark[]): boolean {
  const last = recent.find(({ state }) => state === "succeeded" || isFailure(state));
  if (!last) return false;
  const parts = [failure, ...recent].filter(({ id }) => fireOfRun(id) === fireOfRun(last.id));
  return !parts.some(({ state }) => isFailure(state)) && last.finishedAt! >= failure.finishedAt!;
}

/** In the order of the ids. */
async function viewRuns(db: Session, ids: string[]): Promise<Run[]> {
  const rows = await readRuns(db, ids);
  return rows.map((row) => viewRun(row)).sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
}

async function examine(db: Session, candidates: Candidate[]): Promise<Failing[]> {
  const jobIds = candidates.filter((row) => row.job_name !== null).map((row) => jobIdOfRun(row.id));
  const marks = await readMarks(db, { jobIds, limit: LISTED });
  const counts = new Map(candidates.map(({ id, count }) => [id, count]));
  // An alert's run may have been retried since.
  const failures = (await viewRuns(db, [...counts.keys()])).filter((run) => isFailure(run.state));
  return failures.map((latest) => {
    const recent = marks.get(jobIdOfRun(latest.id)) ?? [];
    return { latest, count: counts.get(latest.id)!, recent, recovered: hasRecovered(latest, recent) };
  });
}

/** Deleted jobs need no attention, and are left out. */
export async function readFailures(
  db: Session,
  groups: Groups,
  { since, now }: { since: number; now: number },
): Promise<z.output<typeof failuresSchema>> {
  const { candidates, isCut } = await findCandidates(db, groups, since);
  // Alerts follow history by a moment, so the runs themselves decide for those that are listed.
  const alerted = candidates.filter((each) => each.isAlerted);
  const chosen = new Set([
    ...alerted.slice(0, LISTED),
    ...candidates.filter((each) => !each.isAlerted).slice(0, LISTED),
  ]);
  const examined = await examine(
    db,
    candidates.filter((each) => chosen.has(each)),
  );
  const failing = examined.filter((each) => !each.recovered);
  const failingSubjects = [...failing.map(subjectOfFailing), ...alerted.slice(LISTED).map(subjectOfRow)];

  const retryingRuns = await findRetryingRuns(db, { groups, limit: ROWS_READ, now });
  const retryBySubject = new Map(retryingRuns.map((row) => [subjectOfRow(row), row.id]));
  const retries = [...retryBySubject].flatMap(([subject, id]) => (failingSubjects.includes(subject) ? [] : id));
  const recovered = examined.filter((each) => each.recovered && !retryBySubject.has(subjectOfFailing(each)));

  const listed = [...failing.slice(0, LISTED), ...recovered.slice(0, LISTED)];
  const beyondList = ({ length }: unknown[]): number => Math.max(0, length - LISTED);
  return {
    failing: listed,
    moreFailing: isCut || candidates.length > chosen.size || beyondList(failing) + beyondList(recovered) > 0,
    retrying: await viewRuns(db, retries.slice(0, LISTED)),
    unlisted: beyondList(failingSubjects) + beyondList(retries),
  };
}
