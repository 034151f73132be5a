import sql, { join, raw, type Sql } from "sql-template-tag";
import { z } from "zod";
import { DEFAULT_GROUP, instantSchema, nameSchema } from "../../model/fields.js";
import { isRunId, runIdRange } from "../../model/ids.js";
import { FINISHED_STATES, OPEN_STATES, RUN_STATES, runSchema, type RunState } from "../../model/run.js";
import { atField } from "../../model/validate.js";
import { allOf, inGroups } from "../../store/filters.js";
import { findJobs } from "../../store/jobs/rows.js";
import { FINISHED_COLUMNS, OPEN_COLUMNS, type RunRow, viewRun } from "../../store/runs/record.js";
import type { Session } from "../../store/session.js";
import { parseInstant } from "../../time/index.js";
import { visibleGroups } from "../calls/access.js";
import { operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { type JobRef, keyFrom } from "../jobs/ref.js";

const listInput = z.strictObject({
  job: nameSchema.optional(),
  group: nameSchema.optional().describe("With `job`, the default group if left out"),
  state: z.array(z.enum(RUN_STATES)).min(1).optional(),
  task: nameSchema.optional(),
  pool: nameSchema.optional(),
  from: instantSchema
    .optional()
    .describe("The earliest scheduled time; without `job`, finished runs go by when they finished"),
  to: instantSchema.optional().describe("The latest, likewise"),
  ...pageFields,
});

export type RunFilter = Omit<z.input<typeof listInput>, "job" | "state"> & {
  job?: JobRef;
  state?: RunState | RunState[];
};

const placeSchema = z.object({
  id: z.string().refine(isRunId),
  wake: z.int().optional(),
  finished: z.int().optional(),
});
type Place = z.output<typeof placeSchema>;
type Listed = RunRow & { wake_at?: number };

interface Search {
  session: Session;
  filter: Sql;
  states: readonly RunState[];
  after: Place | undefined;
  count: number;
}

/** A flagged pending run is shown as cancelled, so it must be found as one. */
function openIn(states: readonly RunState[]): Sql {
  return sql`CASE WHEN cancelled = 1 AND state = 'pending' THEN 'cancelled' ELSE state END IN (${join(states)})`;
}

/** The first `count` rows of several queries, each of which an index answers in order. */
function merged({ session, count }: Search, queries: Sql[], order: string): Promise<Listed[]> {
  const first = sql`ORDER BY ${raw(order)} LIMIT ${count}`;
  const parts = queries.map((query, i) => sql`SELECT * FROM (${query} ${first}) AS ${raw(`part${i}`)}`);
  return queries.length === 0 ? Promise.resolve([]) : session.all(sql`${join(parts, " UNION ALL ")} ${first}`);
}

function runsOfJob(search: Search, [low, high]: [string, string]): Promise<Listed[]> {
  const { filter, states, after } = search;
  const where = sql`${filter} AND id > ${low} AND id < ${after && after.id < high ? after.id : high}`;
  return merged(
    search,
    [
      sql`SELECT ${OPEN_COLUMNS} FROM {open_runs} WHERE ${where} AND ${openIn(states)}`,
      sql`SELECT ${FINISHED_COLUMNS} FROM {runs} ${search.session.dialect.byPrimaryKey} WHERE ${where} AND state IN (${join(states)})`,
    ],
    "id DESC",
  );
}

async function runsOfAll(search: Search, from: number | undefined, to: number | undefined): Promise<Listed[]> {
  const { filter, states, after, count } = search;
  const within = (column: string): Sql =>
    allOf(from !== undefined && sql`${raw(column)} >= ${from}`, to !== undefined && sql`${raw(column)} <= ${to}`);
  const wantsOpen = after?.finished === undefined && OPEN_STATES.some((state) => states.includes(state));
  const ranges = after
    ? [sql`wake_at = ${after.wake ?? 0} AND id > ${after.id}`, sql`wake_at > ${after.wake ?? 0}`]
    : [sql`wake_at >= 0`];
  const openQuery = (range: Sql): Sql =>
    sql`SELECT ${OPEN_COLUMNS}, wake_at FROM {open_runs} WHERE ${filter} AND ${openIn(states)} AND ${range}
      AND ${within("scheduled_at")} ${raw(states.includes("pending") ? "" : "AND wake_at = 0")}`;
  const open = wantsOpen ? await merged(search, ranges.map(openQuery), "wake_at, id") : [];
  if (open.length === count) return open;

  const range = allOf(
    filter,
    within("finished_at"),
    after?.finished !== undefined &&
      sql`finished_at <= ${after.finished} AND (finished_at < ${after.finished} OR id < ${after.id})`,
  );
  const queries = FINISHED_STATES.filter((state) => states.includes(state)).map(
    (state) => sql`SELECT ${FINISHED_COLUMNS} FROM {runs} WHERE state = ${state} AND ${range}`,
  );
  const seen = new Set(open.map((row) => row.id));
  const finished = await merged(search, queries, "finished_at DESC, id DESC");
  return [...open, ...finished.filter((row) => !seen.has(row.id))];
}

export const listRuns = operation({
  summary:
    "List runs. One job's come latest instant first. Otherwise unfinished runs come first, then the others by when they finished.",
  role: "viewer",
  route: "GET /runs",
  input: listInput,
  output: pageSchema(runSchema),
  scope: "handler",
  args({ job, state, ...rest }: RunFilter = {}) {
    const key = job === undefined ? undefined : keyFrom(job);
    return { ...rest, group: key?.group ?? rest.group, job: key?.name, state: state && [state].flat() };
  },
  async handler(input, context) {
    const { job, task, pool, limit } = input;
    const group = input.group ?? (job && DEFAULT_GROUP);
    const [from, to] = (["from", "to"] as const).map((end) =>
      input[end] === undefined ? undefined : atField([end], () => parseInstant(input[end]!)),
    );
    const search: Search = {
      session: context.db,
      filter: allOf(
        inGroups(context.db, visibleGroups(context.actor, group)),
        task && sql`task = ${task}`,
        pool && sql`pool = ${pool}`,
      ),
      states: input.state ?? RUN_STATES,
      after: readCursor(input.cursor, placeSchema),
      count: limit + 1,
    };
    let rows: Listed[] = [];
    if (job === undefined) {
      rows = await runsOfAll(search, from, to);
    } else {
      const [found] = (await findJobs(context.db, [{ group: group!, name: job }])).values();
      if (found) rows = await runsOfJob(search, runIdRange(found.id, from, to));
    }
    const [page, cursor] = cutPage(rows, limit, (row): Place => ({
      id: row.id,
      wake: row.wake_at,
      finished: row.finished_at ?? undefined,
    }));
    return { items: page.map((row) => viewRun(row)), cursor };
  },
});
