import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { DEFAULT_GROUP, nameSchema } from "../../model/fields.js";
import { hasFinished, isoTime, logEntrySchema, type Run, runSchema } from "../../model/run.js";
import type { InTransaction } from "../../model/transaction.js";
import { viewRecord } from "../../runs/events.js";
import { recordOf } from "../../runs/lifecycle.js";
import { requestCancel, resubmitRuns } from "../../runs/submit.js";
import { outdatedSnapshot } from "../../store/borrowed-session.js";
import { requireJob } from "../../store/jobs/rows.js";
import { findLatestRun, lockFinishedRuns, readLockedRun } from "../../store/runs/by-id.js";
import { findKeyHolder, freeKey, hashKey, readKeyHolder } from "../../store/runs/keys.js";
import { readRunLog } from "../../store/runs/logs.js";
import { findRun, type RunRow, viewRun } from "../../store/runs/record.js";
import type { Session } from "../../store/session.js";
import { requirePools } from "../calls/access.js";
import { type Actor, type AuditEntry, type Context, lookup, operation } from "../calls/operation.js";
import { ownGroup } from "../jobs/ref.js";
import { findFullLimits } from "../limits/of-runs.js";
import { cancelRuns, retryRuns } from "./bulk.js";
import { listRuns } from "./list.js";
import { oneRun, requireRun } from "./require-run.js";
import { scheduleRuns } from "./schedule.js";
import { listChildren, listSteps } from "./steps.js";
import { untilFiled } from "./until-filed.js";
import { waitForRun } from "./wait.js";

const keyInput = z.strictObject({ key: nameSchema, group: nameSchema.default(DEFAULT_GROUP) });

/** With what takes reads of its own, and so is left out of lists. */
async function viewInFull({ db, now }: Context, row: RunRow): Promise<Run> {
  const run = viewRun(row);
  const isDue = run.state === "pending" && Date.parse(run.notBefore!) <= now();
  const heldBy = isDue ? await findFullLimits(db, row, now()) : [];
  return heldBy.length > 0 ? { ...run, heldBy } : run;
}

const describeRun = (run: Run | null): AuditEntry[] => (run ? [{ group: run.group, target: run.id }] : []);

async function cancel(tx: Session, actor: Actor, row: RunRow, force = false): Promise<Run> {
  const { id } = row;
  if (hasFinished(row)) return viewRun(row);
  if ((await requestCancel(tx, [id], force)) > 0) return viewRun(await readLockedRun(tx, id));
  // It has just finished, unless this transaction cannot see it.
  const latest = await requireRun(tx, actor, id);
  if (tx.committed && !hasFinished(latest)) throw outdatedSnapshot(`the run ${id} was made`);
  return viewRun(latest);
}

export const runs = {
  schedule: scheduleRuns,
  list: listRuns,
  wait: waitForRun,
  steps: listSteps,
  children: listChildren,
  cancelMany: cancelRuns,
  retryMany: retryRuns,

  get: lookup({
    summary: "Read a run, with its attempts.",
    role: "viewer",
    route: "GET /runs/:id",
    ...oneRun,
    output: runSchema,
    handler: async ({ id }, context) => viewInFull(context, await requireRun(context.db, context.actor, id)),
  }),

  getByKey: lookup({
    summary: "Read the one-off run that holds a key.",
    role: "viewer",
    route: "GET /keys/:group/:key",
    input: keyInput,
    output: runSchema,
    scope: ownGroup,
    args: (key: string, options?: { group?: string }) => ({ key, ...options }),
    async handler({ key, group }, context) {
      const holder = await readKeyHolder(context.db, hashKey(group, key), context.now());
      const row = holder && (await findRun(context.db, holder));
      if (row) return viewInFull(context, row);
      throw new CarillonError("not-found", `no run of the group "${group}" holds the key ${JSON.stringify(key)}`);
    },
  }),

  logs: operation({
    summary: "Read what a run's latest attempts have logged so far.",
    role: "viewer",
    route: "GET /runs/:id/logs",
    ...oneRun,
    output: z.array(logEntrySchema),
    async handler({ id }, { db, actor }) {
      await requireRun(db, actor, id);
      return (await readRunLog(db, id)).flatMap(({ attempt, startedAt, lines }) =>
        lines.map(([after, level, message]) => ({ attempt, at: isoTime(startedAt + after), level, message })),
      );
    },
  }),

  cancel: operation({
    summary:
      "Cancel a run. A pending one never starts, a running one is told to stop, and a finished one stays as it is.",
    role: "operator",
    route: "POST /runs/:id/cancel",
    ...oneRun,
    input: oneRun.input.extend({
      force: z
        .boolean()
        .optional()
        .describe("End a running run, and free its job, without waiting for its task to stop"),
    }),
    output: runSchema,
    takesTransaction: true,
    args: (run: string | { id: string }, options?: { force?: boolean } & InTransaction) => ({
      ...oneRun.args(run),
      ...options,
    }),
    handler: ({ id, force }, { write, actor }) =>
      write(async (tx) => cancel(tx, actor, await requireRun(tx, actor, id), force), describeRun),
  }),

  cancelByKey: operation({
    summary: "Cancel the one-off run that holds a key, if there is one. If it had not started, the key is free again.",
    role: "operator",
    route: "POST /keys/:group/:key/cancel",
    input: keyInput,
    output: runSchema.nullable(),
    scope: ownGroup,
    takesTransaction: true,
    args: (key: string, options?: { group?: string } & InTransaction) => ({ key, ...options }),
    handler: ({ key, group }, { write, actor, now }) =>
      write(async (tx) => {
        const hash = hashKey(group, key);
        const holder = await findKeyHolder(tx, hash, now());
        const row = holder && (await findLatestRun(tx, holder));
        if (!row) return null;
        const run = await cancel(tx, actor, row);
        if (run.state === "cancelled" && run.attempt === 0) await freeKey(tx, hash, run.id);
        return run;
      }, describeRun),
  }),

  retry: operation({
    summary: "Give a finished run another attempt now, for the same instant and under its job's present definition.",
    role: "operator",
    route: "POST /runs/:id/retry",
    ...oneRun,
    output: runSchema,
    async handler({ id }, { db, write, actor, now }) {
      const { job_group: group, job_name: name, pool, cancelled } = await requireRun(db, actor, id);
      if (cancelled) await untilFiled(db, [id]);
      return write(async (tx) => {
        await requirePools(tx, actor, [name === null ? pool : (await requireJob(tx, { group, name })).pool]);
        const [row] = await lockFinishedRuns(tx, [id]);
        if (!row) throw new CarillonError("conflict", `the run ${id} has not finished`);
        const [run] = await resubmitRuns(tx, [row], now());
        if (run) return viewRecord(run);
        const lacking = recordOf(row).detail!.lacksResults!.map(([job]) => job);
        throw new CarillonError(
          "conflict",
          `the run ${id} needs the result of ${lacking.join(", ")}, which cannot be passed on; retry that job's run first`,
        );
      }, describeRun);
    },
  }),
};
