import { setTimeout as sleep } from "node:timers/promises";
import sql from "sql-template-tag";
import { CarillonError } from "../model/errors.js";
import { readHeartbeats } from "./cluster/nodes.js";
import type { Database } from "./database.js";
import { MIGRATIONS } from "./migrations/list.js";
import { createTable } from "./migrations/steps.js";
import type { Session } from "./session.js";
import { type RowOf, table } from "./table.js";
import type { NodeRow } from "./tables.js";

/** Indexing a long history, or waiting for the node that does, can take far longer than any other statement. */
const MIGRATION_DEADLINE = 6 * 3_600_000;

/** A heartbeat that is older than this is a stopped node's. A newer one is watched for the time of several beats. */
const STALE_BEAT = 60_000;
const WATCH_BEATS_FOR = 2000;

const applied = table({
  name: "migrations",
  columns: { version: "int", breaking: "int", applied_at: "bigint" },
  key: ["version"],
});

export interface SchemaVersions {
  from: number;
  to: number;
}

/** The nodes whose heartbeat is seen to move. One that has crashed leaves its row behind. */
async function runningNodes(db: Database): Promise<NodeRow[]> {
  const recent = (await readHeartbeats(db)).filter((node) => Math.abs(node.clock - node.beat_at) < STALE_BEAT);
  if (recent.length === 0) return [];
  const beats = new Map(recent.map((node) => [node.id, node.beat]));
  await sleep(WATCH_BEATS_FOR);
  return (await readHeartbeats(db)).filter((node) => node.beat > (beats.get(node.id) ?? Infinity));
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

  // A node checks the schema only as it starts, so one that is running would go on to misread the store.
  if (from > 0 && migrations.slice(from).some((migration) => migration.breaking)) {
    const running = await runningNodes(db);
    // They are of this release if one of them has migrated the store meanwhile.
    if (running.length > 0 && (await versionOf(db)) < migrations.length) {
      const labels = running.map((node) => JSON.stringify(node.label)).join(", ");
      throw new CarillonError(
        "conflict",
        `it needs a migration that an older Carillon cannot run beside; first stop every scheduler that is running on it: ${labels}`,
      );
    }
  }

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
