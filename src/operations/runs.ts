import sql from "sql-template-tag";
import { z } from "zod";
import { CarillonError } from "../model/errors.js";
import { DEFAULT_GROUP, nameSchema } from "../model/fields.js";
import { isRunId, jobIdOfRun, shardOf } from "../model/ids.js";
import { LIMITS } from "../model/limits.js";
import { type FinishedState, isoTime, logEntrySchema, type Run, runSchema } from "../model/run.js";
import { noticeRuns } from "../store/changes.js";
import { requireJob } from "../store/job-records.js";
import { hashKey, requestCancel } from "../store/pending-runs.js";
import {
  parseLog,
  findRun,
  parseDetail,
  pastAttemptOf,
  type RunDetail,
  type RunRow,
  viewRun,
} from "../store/run-record.js";
import type { Session } from "../store/session.js";
import { type FinishedRunRow, type OpenRunRow, openRuns, runKeys, runs as runsTable } from "../store/tables.js";
import { mayTouch } from "./access.js";
import { ownGroup } from "./job-ref.js";
import { listRuns } from "./list-runs.js";
import { type Actor, type AuditEntry, lookup, operation } from "./operation.js";
import { scheduleRuns } from "./schedule-runs.js";

const oneRun = {
  input: z.strictObject({ id: z.string().max(200) }),
  scope: "handler",
  args: (run: string | { id: string }) => ({ id: typeof run === "string" ? run : run?.id }),
} as const;

async function requireRun(session: Session, actor: Actor, id: string): Promise<RunRow> {
  const row = isRunId(id) ? await findRun(session, id) : undefined;
  if (row && mayTouch(actor, row.job_group)) return row;
  throw new CarillonError("not-found", `there is no run ${JSON.stringify(id)}`);
}

const describeRun = (run: Run | null): AuditEntry[] => (run ? [{ group: run.group, target: run.id }] : []);

async function cancel(tx: Session, actor: Actor, id: string): Promise<Run> {
  await requireRun(tx, actor, id);
  await requestCancel(tx, [id]);
  return viewRun(await requireRun(tx, actor, id));
}

/** The same run, pending again, with its last attempt moved among the earlier ones. */
function reopened({ finished_at: finishedAt, ...row }: FinishedRunRow, now: number): OpenRunRow {
  const { error, earlier = [], ...old } = parseDetail(row.detail);
  const last = row.executor ? [pastAttemptOf(row, row.state as FinishedState, finishedAt, error)] : [];
  const ended = { reason: undefined, stop: undefined, progress: undefined, result: undefined, resultCut: undefined };
  const detail: RunDetail = {
    ...old,
    ...ended,
    earlier: [...earlier, ...last].slice(-LIMITS.attemptsKept),
    notBefore: now,
  };
  const blank = { state: "pending", started_at: null, executor: null, fence: null, cancelled: 0 };
  return { ...row, ...blank, detail: JSON.stringify(detail), shard: shardOf(jobIdOfRun(row.id)), wake_at: now };
}

export const runs = {
  schedule: scheduleRuns,
  list: listRuns,

  get: lookup({
    summary: "Read a run, with its attempts.",
    role: "viewer",
    route: "GET /runs/:id",
    ...oneRun,
    output: runSchema,
    handler: async ({ id }, { db, actor }) => viewRun(await requireRun(db, actor, id)),
  }),

  logs: operation({
    summary: "Read what a run's latest attempts have logged so far.",
    role: "viewer",
    route: "GET /runs/:id/logs",
    ...oneRun,
    output: z.array(logEntrySchema),
    async handler({ id }, { db, actor }) {
      await requireRun(db, actor, id);
      const row = await db.one<{ log: string | null }>(
        sql`SELECT log FROM {open_runs} WHERE id = ${id} UNION ALL SELECT log FROM {runs} WHERE id = ${id}`,
      );
      return parseLog(row?.log).flatMap(({ attempt, startedAt, lines }) =>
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
    output: runSchema,
    handler: ({ id }, { write, actor }) => write((tx) => cancel(tx, actor, id), describeRun),
  }),

  cancelByKey: operation({
    summary: "Cancel the one-off run that holds a key, if there is one. If it had not started, the key is free again.",
    role: "operator",
    route: "POST /keys/:group/:key/cancel",
    input: z.strictObject({ key: nameSchema, group: nameSchema.default(DEFAULT_GROUP) }),
    output: runSchema.nullable(),
    scope: ownGroup,
    args: (key: string, options?: { group?: string }) => ({ key, ...options }),
    handler: ({ key, group }, { write, actor, now }) =>
      write(async (tx) => {
        const hash = hashKey(group, key);
        const holder = await tx.one<{ run_id: string }>(
          sql`SELECT run_id FROM {run_keys} WHERE hash = ${hash} AND (expires_at IS NULL OR expires_at > ${now()})`,
        );
        if (!holder || !(await findRun(tx, holder.run_id))) return null;
        const run = await cancel(tx, actor, holder.run_id);
        if (run.state === "cancelled" && run.attempt === 0) await tx.delete(runKeys, [hash]);
        return run;
      }, describeRun),
  }),

  retry: operation({
    summary: "Give a finished run another attempt now, for the same instant and under its job's present definition.",
    role: "operator",
    route: "POST /runs/:id/retry",
    ...oneRun,
    output: runSchema,
    handler: ({ id }, { write, actor, now }) =>
      write(async (tx) => {
        const { job_group: group, job_name: name } = await requireRun(tx, actor, id);
        if (name !== null) await requireJob(tx, { group, name });
        const row = await tx.one<FinishedRunRow>(sql`SELECT * FROM {runs} t WHERE id = ${id} ${tx.dialect.forUpdate}`);
        if (!row) throw new CarillonError("conflict", `the run ${id} has not finished`);
        const run = reopened(row, now());
        await tx.delete(runsTable, [id]);
        await tx.insert(openRuns, [run]);
        const key = parseDetail(row.detail).key;
        if (key)
          await tx.update(runKeys, [{ hash: key.hash, run_id: id, expires_at: null }], {
            set: ["expires_at"],
            expect: ["run_id"],
          });
        await noticeRuns(tx, [[id, run.wake_at]]);
        return viewRun(run);
      }, describeRun),
  }),
};
