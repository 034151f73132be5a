import sql from "sql-template-tag";
import { CarillonError } from "../model/errors.js";
import type { Database } from "./database.js";
import { MIGRATIONS } from "./migrations/list.js";
import { createTable } from "./migrations/steps.js";
import type { Session } from "./session.js";
import { type RowOf, table } from "./table.js";

/** Indexing a long history, or waiting for the node that does, can take far longer than any other statement. */
const MIGRATION_DEADLINE = 6 * 3_600_000;

const applied = table({
  name: "migrations",
  columns: { version: "int", breaking: "int", applied_at: "bigint" },
  key: ["version"],
});

export interface SchemaVersions {
  from: number;
  to: number;
}

/** Brings the schema up to date, one process at a time. A store that is current needs no right to change tables. */
export async function migrate(db: Database, migrations = MIGRATIONS): Promise<SchemaVersions> {
  const versionOf = async (session: Session): Promise<number> => {
    const rows = await session.all<RowOf<typeof applied>>(sql`SELECT * FROM {migrations} ORDER BY version`);
    const unknown = rows.find((row) => row.version > migrations.length && row.breaking);
    if (!unknown) return rows.at(-1)?.version ?? 0;
    throw new CarillonError(
      "conflict",
      `the store has schema version ${unknown.version}, from a newer Carillon, and this one can only use versions up to ${migrations.length}; upgrade this node`,
    );
  };

  // If this fails for any reason but a missing table, it fails again below, where the error is kept.
  let from = await versionOf(db).catch((error: unknown) =>
    error instanceof CarillonError ? Promise.reject(error) : 0,
  );
  if (from >= migrations.length) return { from, to: from };

  const patient = db.separate({ size: 1, deadline: MIGRATION_DEADLINE });
  await patient
    .transaction((tx) =>
      db.driver.exclusively(tx.runner, `${db.prefix}migrations`, async () => {
        await createTable(tx, applied);
        from = await versionOf(tx);
        for (const [index, migration] of migrations.entries()) {
          if (index < from) continue;
          await migration.apply(tx);
          await tx.insert(applied, [
            { version: index + 1, breaking: Number(migration.breaking), applied_at: Date.now() },
          ]);
        }
      }),
    )
    .finally(() => patient.close());
  return { from, to: Math.max(from, migrations.length) };
}
