/**
 * A Quartz-length cron expression with numbered weekdays and no `?` is now refused as input. The stored ones get the
 * names of the days on which they have fired, so that their jobs can still be edited, exported and applied.
 */
import sql, { empty, join, raw } from "sql-template-tag";
import { withNamedWeekdays } from "../../time/numbered-weekdays.js";
import type { CalendarSpec, ScheduleSpec } from "../../time/spec.js";
import { ROWS_PER_TURN, type Session } from "../session.js";
import type { Column, RowOf, Table } from "../table.js";
import { calendars, changes, jobs, jobVersions } from "./001-initial.js";

export const breaking = false;

interface Job {
  triggers: ScheduleSpec[];
}

const respellJob = (job: Job): Job => ({ ...job, triggers: job.triggers.map(withNamedWeekdays) });

/** A damaged value stays as it is. */
function respelled<Value>(text: string, respell: (value: Value) => Value): string {
  try {
    return JSON.stringify(respell(JSON.parse(text) as Value));
  } catch {
    return text;
  }
}

interface Rewrite<Name, Value> {
  /** Holds JSON. */
  column: Name;
  /** An indexed number that the rows are read in order of. The table is read at once if there is none. */
  order?: Name;
  respell: (value: Value) => Value;
}

async function rewrite<Columns extends Record<string, Column>, Value>(
  tx: Session,
  table: Table<Columns>,
  { column, order, respell }: Rewrite<keyof Columns & string, Value>,
): Promise<void> {
  type Row = RowOf<Table<Columns>>;
  const from = sql`FROM ${raw(`{${table.name}}`)} WHERE ${raw(column)} LIKE '%"cron":%'`;
  const columns = join([...table.key, column].map(raw));
  for (let after = -1, more = true; more;) {
    let range = empty;
    if (order) {
      const next = await tx.one<{ edge: number }>(sql`SELECT ${raw(order)} AS edge FROM ${raw(`{${table.name}}`)}
        WHERE ${raw(order)} > ${after} ORDER BY ${raw(order)} LIMIT 1 OFFSET ${raw(String(ROWS_PER_TURN))}`);
      range = sql`AND ${raw(order)} > ${after} ${next ? sql`AND ${raw(order)} <= ${next.edge}` : empty}`;
      after = next?.edge ?? Infinity;
    }
    more = order !== undefined && after < Infinity;
    const rows = await tx.all<Row>(sql`SELECT ${columns} ${from} ${range}`);
    const edits: Row[] = [];
    for (const row of rows) {
      const old = row[column] as string;
      const text = respelled(old, respell);
      // Expecting the old text keeps an edit that a running node has made since the read.
      if (text !== old) edits.push({ ...row, [column]: text, [`old_${column}`]: old });
    }
    await tx.update(table, edits, { set: [column], expect: [column] });
  }
}

export async function apply(tx: Session): Promise<void> {
  await rewrite(tx, jobs, { column: "definition", order: "id", respell: respellJob });
  await rewrite(tx, jobVersions, { column: "definition", order: "job_id", respell: respellJob });
  await rewrite(tx, calendars, { column: "definition", respell: withNamedWeekdays<CalendarSpec> });
  // A put that was made in a caller's transaction waits here until a node carries it out.
  await rewrite(tx, changes, {
    column: "body",
    order: "id",
    respell: (change: { jobs: Job[] }) => ({ ...change, jobs: change.jobs.map(respellJob) }),
  });
}
