/** Queries on `step_children`, which lists the runs that each step has made and how each has ended. */
import sql, { empty, type Sql } from "sql-template-tag";
import { byKey } from "../dialects/dialect.js";
import type { Session } from "../session.js";
import { selectListOf } from "../table.js";
import { type ChildRow, stepChildren } from "../tables.js";

export type ChildKey = Pick<ChildRow, "run_id" | "step" | "ordinal">;
export type ChildHead = Pick<ChildRow, "ordinal" | "child_id" | "ending" | "size">;

/** The `ending` of a child that gave its result, and of a scheduled run. Any other but null is a failure. */
export const GAVE_RESULT = "succeeded";

export const CHILD_FILTERS = ["unfinished", "failed"] as const;

const TESTS: Record<(typeof CHILD_FILTERS)[number], Sql> = {
  unfinished: sql`AND ending IS NULL`,
  failed: sql`AND ending <> ${GAVE_RESULT}`,
};

export function saveChildren(tx: Session, rows: readonly ChildRow[]): Promise<void> {
  return tx.insert(stepChildren, rows, { replace: ["ending", "size", "content"] });
}

/** One step's children in order, from `ordinal` on. */
export function readChildHeads(
  session: Session,
  { run_id, step, ordinal }: ChildKey,
  limit: number,
  only?: keyof typeof TESTS,
): Promise<ChildHead[]> {
  return session.all(sql`SELECT ordinal, child_id, ending, size FROM {step_children} ${session.dialect.byPrimaryKey}
    WHERE run_id = ${run_id} AND step = ${step} AND ordinal >= ${ordinal} ${only ? TESTS[only] : empty}
    ORDER BY ordinal LIMIT ${limit}`);
}

/** What `count` children in a row have ended with, in order. */
export function readChildContents(
  session: Session,
  { run_id, step, ordinal }: ChildKey,
  count: number,
): Promise<Pick<ChildRow, "ending" | "content">[]> {
  return session.all(sql`SELECT ending, content FROM {step_children}
    WHERE run_id = ${run_id} AND step = ${step} AND ordinal >= ${ordinal} AND ordinal < ${ordinal + count}
    ORDER BY ordinal`);
}

const ofSteps = ({ dialect }: Session, runId: string, steps: number[]): Sql =>
  sql`{step_children} ${dialect.byPrimaryKey} WHERE run_id = ${runId} AND step ${dialect.among("int", steps)}`;

/** For each of these steps that has children, the characters in all that they have ended with. */
export function measureChildren(
  session: Session,
  runId: string,
  steps: number[],
): Promise<Pick<ChildRow, "step" | "size">[]> {
  return session.all(
    byKey(sql`SELECT step, SUM(size) AS size FROM ${ofSteps(session, runId, steps)} GROUP BY step ORDER BY step`),
  );
}

/** All the children of these steps, in order. */
export function readChildrenOfSteps(session: Session, runId: string, steps: number[]): Promise<ChildRow[]> {
  return session.all(
    byKey(sql`SELECT ${selectListOf(stepChildren)} FROM ${ofSteps(session, runId, steps)} ORDER BY step, ordinal`),
  );
}
