/**
 * Queries on `fired_instants`, which remembers the fires that neither a trigger's row nor history can vouch for.
 * Retention never deletes from it. A writer holds the lock on the rows of the job's triggers.
 */
import sql from "sql-template-tag";
import { InstantSet } from "../../time/instant-set.js";
import { readersOf } from "../borrowed-session.js";
import type { Fields } from "../dialects/dialect.js";
import { type Session, slices } from "../session.js";
import type { RowOf } from "../table.js";
import { firedInstants } from "../tables.js";

type Row = RowOf<typeof firedInstants>;

export type SeriesInstant = [series: string, instant: number];

/** By series. A set answers only for the instants that it was read for. */
export type FiredInstants = ReadonlyMap<string, InstantSet>;

type Key = Pick<Row, "series" | "first_at">;

/** In order of time. Of two readings of one row, the longer is the later. */
function inOrder(rows: Row[]): Row[] {
  const sorted = rows.toSorted((a, b) => a.first_at - b.first_at || a.last_at - b.last_at);
  return [...new Map(sorted.map((row) => [row.first_at, row])).values()];
}

/** For each key, the last row of its series to start by then. With two statements, each database goes by the key. */
async function readLatestBy(session: Session, keys: Key[]): Promise<Row[]> {
  const { dialect } = session;
  const fields: Fields = [
    ["series", "id"],
    ["first_at", "bigint"],
  ];
  const starts = await session.all<{ series: string; first_at: number | null }>(sql`SELECT DISTINCT r.series,
    (SELECT t.first_at FROM {fired_instants} t WHERE t.series = r.series AND t.first_at <= r.first_at
      ORDER BY t.first_at DESC LIMIT 1) AS first_at
    FROM (SELECT * FROM ${dialect.rows(fields, keys)}) r`);
  const found = starts.filter((row) => row.first_at !== null);
  if (found.length === 0) return [];
  return session.all(sql`SELECT t.* FROM (SELECT * FROM ${dialect.rows(fields, found)}) r
    ${dialect.joinInOrder} {fired_instants} t ${dialect.byPrimaryKey} WHERE t.series = r.series AND t.first_at = r.first_at`);
}

export async function readFiredInstants(session: Session, wanted: SeriesInstant[]): Promise<FiredInstants> {
  const bySeries = new Map(wanted.map(([series]): [string, Row[]] => [series, []]));
  for (const keys of slices(wanted.map(([series, first_at]) => ({ series, first_at })))) {
    for (const reader of readersOf(session))
      for (const row of await readLatestBy(reader, keys)) bySeries.get(row.series)!.push(row);
  }
  const setOf = (rows: Row[]): InstantSet =>
    new InstantSet(inOrder(rows).map(({ first_at: first, last_at: last, step }) => ({ first, last, step })));
  return new Map([...bySeries].map(([series, rows]) => [series, setOf(rows)]));
}

/** `known` must have been read for all of `fires`, in this transaction. */
export async function addFiredInstants(tx: Session, fires: SeriesInstant[], known?: FiredInstants): Promise<void> {
  const sets = known ?? (await readFiredInstants(tx, fires));
  for (const [series, instant] of fires.toSorted((a, b) => a[1] - b[1])) sets.get(series)!.add(instant);
  const rows = [...sets].flatMap(([series, { changed }]) =>
    [...changed].map(({ first, last, step }) => ({ series, first_at: first, last_at: last, step })),
  );
  await tx.insert(firedInstants, rows, { replace: ["last_at", "step"] });
}

async function readSeries(tx: Session, series: string): Promise<Row[]> {
  const query = sql`SELECT * FROM {fired_instants} WHERE series = ${series}`;
  return inOrder((await Promise.all(readersOf(tx).map((reader) => reader.all<Row>(query)))).flat());
}

/** Within the time that `from` spans, `to` gets its instants in place of any that it had. */
export async function copyFiredInstants(tx: Session, from: string, to: string): Promise<void> {
  const rows = await readSeries(tx, from);
  if (rows.length === 0) return;
  const others = await readSeries(tx, to);
  const outside = others.filter((row) => row.last_at < rows[0]!.first_at || row.first_at > rows.at(-1)!.last_at);
  await tx.delete(firedInstants, [to]);
  await tx.insert(
    firedInstants,
    [...rows, ...outside].map((row) => ({ ...row, series: to })),
  );
}
