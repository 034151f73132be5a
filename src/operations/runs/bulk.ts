/** Cancelling and retrying many runs. One call handles one page, so that no transaction holds up fires for long. */
import { z } from "zod";
import { isRunId } from "../../model/ids.js";
import { LIMITS } from "../../model/limits.js";
import { FAILURE_STATES, FINISHED_STATES, OPEN_STATES, type RunState } from "../../model/run.js";
import { requestCancel, resubmitRuns } from "../../runs/submit.js";
import { findJobs, keyText } from "../../store/jobs/rows.js";
import { lockFinishedRuns, readCancellableRuns } from "../../store/runs/by-id.js";
import type { Session } from "../../store/session.js";
import { findClosedPools, visibleGroups } from "../calls/access.js";
import { type Context, operation } from "../calls/operation.js";
import { listRuns } from "./list.js";

const FILTER_PAGE = 200;

const selectionSchema = z
  .strictObject({
    ids: z.array(z.string().refine(isRunId, "is not a run's id")).max(LIMITS.page).optional(),
    filter: listRuns.input.omit({ limit: true, cursor: true }).optional().describe("As for listing runs"),
    cursor: listRuns.input.shape.cursor.describe("With `filter`: the `cursor` of the call before"),
  })
  .refine(({ ids, filter }) => !ids !== !filter, "needs exactly one of ids and filter");

const outcomeSchema = z.object({
  changed: z.array(z.string()).describe("The ids of the runs that it applied to"),
  cursor: z.string().nullable().describe("Call again with this until it is null"),
});

interface Action {
  /** The states that it can apply to. */
  possible: readonly RunState[];
  /** The states that a filter with no `state` selects. */
  usual: readonly RunState[];
  apply(tx: Session, ids: string[]): Promise<{ id: string; job_group: string }[]>;
}

async function applyToSelection(
  { ids, filter, cursor }: z.output<typeof selectionSchema>,
  context: Context,
  action: Action,
): Promise<z.output<typeof outcomeSchema>> {
  const state = (filter?.state ?? action.usual).filter((each) => action.possible.includes(each));
  if (state.length === 0) return { changed: [], cursor: null };
  const page = filter && (await listRuns.handler({ ...filter, state, cursor, limit: FILTER_PAGE }, context));
  const rows = await context.write(
    (tx) => action.apply(tx, [...new Set(page?.items.map((run) => run.id) ?? ids)]),
    (changed) => changed.map((row) => ({ group: row.job_group, target: row.id })),
  );
  return { changed: rows.map((row) => row.id), cursor: page?.cursor ?? null };
}

const bulk = {
  role: "operator",
  input: selectionSchema,
  output: outcomeSchema,
  scope: "handler",
  args: (selection: z.input<typeof selectionSchema>) => ({ ...selection }),
} as const;

export const cancelRuns = operation({
  summary: "Cancel the unfinished runs among these ids, or in the next page of a filter.",
  route: "POST /runs/cancel",
  ...bulk,
  handler: (selection, context) =>
    applyToSelection(selection, context, {
      possible: OPEN_STATES,
      usual: OPEN_STATES,
      async apply(tx, ids) {
        const rows = await readCancellableRuns(tx, ids, visibleGroups(context.actor));
        await requestCancel(
          tx,
          rows.map((row) => row.id),
        );
        return rows;
      },
    }),
});

export const retryRuns = operation({
  summary:
    "Retry the finished runs among these ids, or in the next page of a filter. A filter with no state means failures. Runs of deleted jobs, runs in pools that the token may not use, and dependents that lack an upstream result are passed over.",
  route: "POST /runs/retry",
  ...bulk,
  handler: (selection, context) =>
    applyToSelection(selection, context, {
      possible: FINISHED_STATES,
      usual: FAILURE_STATES,
      async apply(tx, ids) {
        const rows = await lockFinishedRuns(tx, ids, visibleGroups(context.actor));
        const keys = rows.map(({ job_group: group, job_name: name }) => (name === null ? undefined : { group, name }));
        const jobs = await findJobs(
          tx,
          keys.filter((key) => key !== undefined),
        );
        // A job's run is retried in the job's present pool.
        const candidates = rows.flatMap((row, i) => {
          const job = keys[i] && jobs.get(keyText(keys[i]));
          return !keys[i] || job?.definition ? { row, pool: (job ?? row).pool } : [];
        });
        const closed = await findClosedPools(
          tx,
          context.actor,
          candidates.map(({ pool }) => pool),
        );
        const retryable = candidates.flatMap(({ row, pool }) => (closed.has(pool) ? [] : row));
        return (await resubmitRuns(tx, retryable, context.now())).map(({ row }) => row);
      },
    }),
});
