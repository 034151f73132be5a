/** Finds Quartz's tables in a database, and the schedulers that they hold. */
import { faultAt } from "../../files/text.js";
import type { DatabaseAddress, Row, Snapshot } from "../../importing/connection.js";

export interface Tables {
  dialect: Snapshot["dialect"];
  schedulers: string[];
  /** The quoted name of a table, such as `TRIGGERS`. */
  name(table: string): string;
}

const JOBS = "job_details";

/** A string literal that means the same whatever the server's settings. */
export function literal(text: string, dialect: Snapshot["dialect"]): string {
  const quoted = `'${text.replaceAll("'", "''")}'`;
  if (!/[\\\p{Cc}]/u.test(text)) return quoted;
  const hex = Buffer.from(text).toString("hex");
  return dialect === "mysql" ? `_utf8mb4 X'${hex}'` : `convert_from(decode('${hex}', 'hex'), 'UTF8')`;
}

/** The one of `names` that was asked for, or else the only one. */
export function chooseOne(where: string, what: string, option: string, names: string[], asked?: string): string {
  const matches = asked === undefined ? names : names.filter((name) => name === asked);
  if (matches.length === 1) return matches[0]!;
  const found = names.map((name) => JSON.stringify(name)).join(", ");
  const problem = asked === undefined ? `has more than one ${what}` : `has no ${what} "${asked}"`;
  throw faultAt(where, `${problem}; choose with ${option} among ${found}`);
}

/** `prefix` is as Quartz's `tablePrefix`, so it may start with a schema. It is found by looking, if left out. */
export async function findTables(
  snapshot: Snapshot,
  address: DatabaseAddress,
  prefix: string | undefined,
): Promise<Tables> {
  const { dialect, query } = snapshot;
  const inReach = dialect === "mysql" ? "table_schema = DATABASE()" : "table_schema = ANY (current_schemas(false))";
  const catalog = await query(
    `SELECT table_schema, table_name, ${inReach} AS in_reach FROM information_schema.tables ORDER BY 1, 2`,
  );
  const fullName = (row: Row): string => `${String(row.table_schema)}.${String(row.table_name)}`.toLowerCase();
  const prefixOf = (row: Row): string => {
    const near = address.schema ? String(row.table_schema) === address.schema : row.in_reach;
    return (near ? String(row.table_name).toLowerCase() : fullName(row)).slice(0, -JOBS.length);
  };
  const byName = new Map(catalog.map((row) => [fullName(row), row]));
  const sibling = (row: Row, table: string): Row | undefined =>
    byName.get(fullName(row).slice(0, -JOBS.length) + table.toLowerCase());
  const all = catalog.filter((row) => fullName(row).endsWith(JOBS) && sibling(row, "CRON_TRIGGERS"));

  // A MySQL server lists the tables of all its databases; those of another are read only when the prefix names it.
  const asked = prefix?.toLowerCase();
  const named = all.find((row) => fullName(row) === `${asked}${JOBS}`);
  const sets = all.filter((row) => dialect === "postgres" || row.in_reach);
  if (!named && sets.length === 0) throw faultAt(address.label, "has no Quartz tables that this user may read");
  const chosen = (): string => chooseOne(address.label, "table prefix", "--table-prefix", sets.map(prefixOf), asked);
  const jobs = named ?? sets[sets.map(prefixOf).indexOf(chosen())]!;

  const mark = dialect === "mysql" ? "`" : '"';
  const name = (table: string): string => {
    const row = sibling(jobs, table);
    if (!row) throw faultAt(address.label, `lacks Quartz 2's table ${prefixOf(jobs)}${table.toLowerCase()}`);
    const parts = [String(row.table_schema), String(row.table_name)];
    return parts.map((part) => mark + part.replaceAll(mark, mark + mark) + mark).join(".");
  };
  name("SIMPROP_TRIGGERS"); // Quartz 1 lacks it, and this says so more clearly than a missing column would.
  const rows = await query(`SELECT DISTINCT SCHED_NAME FROM ${name(JOBS)} ORDER BY 1`);
  const names = rows.map((row) => String(row.sched_name));
  if (names.length === 0) throw faultAt(address.label, `has no jobs in ${name(JOBS)}`);
  return { dialect, name, schedulers: names.sort() };
}
