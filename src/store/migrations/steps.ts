/** What migrations are made of. Each step looks before it acts, so that it is safe to repeat. */
import { raw } from "sql-template-tag";
import type { Session } from "../session.js";
import type { Column, RowOf, Table } from "../table.js";

export async function createTable(tx: Session, table: Table): Promise<void> {
  await tx.run(raw(tx.dialect.createTable(table)));
  await addIndexes(tx, table);
}

/**
 * Adds the columns that `defaults` names. Each value goes to the rows already stored, and to those that an older
 * release inserts later.
 */
export async function addColumns<Columns extends Record<string, Column>>(
  tx: Session,
  table: Table<Columns>,
  defaults: Partial<RowOf<Table<Columns>>>,
): Promise<void> {
  const present = await tx.all<{ name: string }>(tx.dialect.columnsOf(tx.prefix + table.name));
  for (const [name, value] of Object.entries(defaults as Record<string, string | number | null>)) {
    if (present.some((column) => column.name === name)) continue;
    await tx.run(raw(`ALTER TABLE {${table.name}} ADD COLUMN ${tx.dialect.column(name, table.columns[name]!, value)}`));
  }
}

/** Adds those of the table's indexes that the store lacks. They are known by their columns, as names can be cut short. */
export async function addIndexes(tx: Session, { name, indexes }: Table): Promise<void> {
  if (!indexes) return;
  const present = await tx.all<{ names: string }>(tx.dialect.indexesOf(tx.prefix + name));
  for (const [index, columns] of Object.entries(indexes)) {
    if (present.some(({ names }) => names === columns.join(","))) continue;
    await tx.run(raw(tx.dialect.createIndex(tx.prefix, name, index, columns)));
  }
}
