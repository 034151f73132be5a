/** Cancelling and retrying many runs. One call handles one page, so that no transaction holds up fires for long. */
import { z } from "zod";
import { isRunId } from "../../model/ids.js";
import { LIMITS } from "../../model/limits.js";
import { FAILURE_STATES, FINISHED_STATES, OPEN_STATES, type Run, type RunState } from "../../model/run.js";
import { requestCancel, resubmitRuns } from "../../runs/submit.js";
import { findJobs, keyText } from "../../store/jobs/rows.js";
import { lockFinishedRuns, readCancellableRuns } from "../../store/runs/by-id.js";
import type { Session } from "../../store/session.js";
import { findClosedPools, visibleGroups } from "../calls/access.js";
import { type Actor, type Context, operation } from "../calls/operation.js";
import { listRuns } from "./list.js";
import { untilFiled } from "./until-filed.js";

const FILTER_PAGE = 200;

const selectionSchema = z
  .strictObject({
    ids: z
      .array(z.string().refine(isRunId, "is not a run's id"))
      .max(LIMITS.page)
      .optional()
      .describe("The runs, in place of a `filter`"),
    state: listRuns.input.shape.state.describe("With `ids`: pass over those that are no longer in one of these states"),
    filter: listRuns.input.omit({ limit: true, cursor: true }).optional().describe("As for listing runs"),
    cursor: listRuns.input.shape.cursor.describe("With `filter`: the `cursor` of the call before"),
    dryRun: z.boolean().optional().describe("With `filter`: change nothing, and give the ids that it would apply to"),
  })
  .refine(({ ids, filter }) => !ids !== !filter, "needs exactly one of ids and filter")
  .refine(({ ids, state }) => ids || !state, { path: ["state"], message: "goes with ids; a filter has its own" })
  .refine(({ filter, dryRun }) => filter || !dryRun, { path: ["dryRun"], message: "goes with a filter" });

const outcomeSchema = z.object({
  changed: z.array(z.string()).describe("The ids of the runs that it applied to"),
  cursor: z.string().nullable().describe("Call again with this until it is null"),
});

interface Action {
  /** The states that it can apply to. */
  possible: readonly RunState[];
  /** The states that a filter with no `state` selects. */
  usual: readonly RunState[];
  /** Those of a page of runs that it would apply to. */
  foresee(runs: Run[]): Promise<Run[]>;
  /** A run may have changed since it was chosen, so its state is tested again. */
  apply(tx: Session, ids: string[], states: readonly RunState[]): Promise<{ id: string; job_group: string }[]>;
}

/** Leaves out the runs of deleted jobs, and those in pools that the actor may not use. */
async function retryableAmong<Each>(
  session: Session,
  actor: Actor,
  runs: Each[],
  describe: (run: Each) => Pick<Run, "group" | "job" | "pool">,
): Promise<Each[]> {
  const subjects = runs.map(describe);
  const keys = subjects.map(({ group, job: name }) => (name === null ? undefined : { group, name }));
  const jobs = await findJobs(
    session,
    keys.filter((key) => key !== undefined),
  );
  // A job's run is retried in the job's present pool.
  const candidates = runs.flatMap((run, i) => {
    const job = keys[i] && jobs.get(keyText(keys[i]));
    return !keys[i] || job?.definition ? { run, pool: (job ?? subjects[i]!).pool } : [];
  });
  const closed = await findClosedPools(
    session,
    actor,
    candidates.map(({ pool }) => pool),
  );
  return candidates.filter(({ pool }) => !closed.has(pool)).map(({ run }) => run);
}

async function applyToSelection(
  { ids, state: asked, filter, cursor, dryRun }: z.output<typeof selectionSchema>,
  context: Context,
  action: Action,
): Promise<z.output<typeof outcomeSchema>> {
  const wanted = filter ? (filter.state ?? action.usual) : (asked ?? action.possible);
  const state = wanted.filter((each) => action.possible.includes(each));
  if (state.length === 0) return { changed: [], cursor: null };
  const page = filter && (await listRuns.handler({ ...filter, state, cursor, limit: FILTER_PAGE }, context));
  if (page && dryRun) return { changed: (await action.foresee(page.items)).map((run) => run.id), cursor: page.cursor };
  const chosen = [...new Set(page?.items.map((run) => run.id) ?? ids)];
  if (state.includes("cancelled")) await untilFiled(context.db, chosen);
  const rows = await context.write(
    (tx) => action.apply(tx, chosen, state),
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
      foresee: async (runs) => runs.filter((run) => run.state !== "cancelled" && run.stopping !== "cancelled"),
      async apply(tx, ids, states) {
        const found = await readCancellableRuns(tx, ids, visibleGroups(context.actor));
        const rows = found.filter((row) => states.includes(row.state));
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
      foresee: (runs) => retryableAmong(context.db, context.actor, runs, (run) => run),
      async apply(tx, ids, states) {
        const found = await lockFinishedRuns(tx, ids, visibleGroups(context.actor));
        const rows = found.filter((row) => states.includes(row.state));
        const retryable = await retryableAmong(tx, context.actor, rows, ({ job_group, job_name, pool }) => ({
          group: job_group,
          job: job_name,
          pool,
        }));
        return (await resubmitRuns(tx, retryable, context.now())).map(({ row }) => row);
      },
    }),
});
