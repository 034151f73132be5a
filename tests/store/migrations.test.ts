import { readdirSync } from "node:fs";
import sql, { raw } from "sql-template-tag";
import { expect, it } from "vitest";
import { migrate } from "../../src/store/migrate.js";
import { MIGRATIONS } from "../../src/store/migrations/list.js";
import { addColumns, addIndexes, createTable } from "../../src/store/migrations/steps.js";
import type { Session } from "../../src/store/session.js";
import { extend, type Table, table } from "../../src/store/table.js";
import * as tables from "../../src/store/tables.js";
import { describeEachStore } from "../support/stores.js";
import { open } from "./kit.js";

const LONGEST = { tablePrefix: "p".repeat(20), cluster: "c".repeat(20) };

async function expectStored(db: Session, { name, columns, key, indexes = {} }: Table) {
  const stored = await db.all<{ name: string }>(db.dialect.columnsOf(db.prefix + name));
  expect(stored.map((column) => column.name).sort(), name).toEqual(Object.keys(columns).sort());
  const indexed = (await db.all<{ names: string }>(db.dialect.indexesOf(db.prefix + name))).map((row) => row.names);
  expect(indexed.filter((names) => names !== key.join()).sort(), name).toEqual(
    Object.values(indexes).map(String).sort(),
  );
}

it("lists every migration's file, numbered by its position", async () => {
  const files = readdirSync("src/store/migrations").filter((name) => /^\d/.test(name));
  expect(files.map((name) => parseInt(name))).toEqual(MIGRATIONS.map((_, i) => i + 1));
  for (const [i, file] of [...files.entries()].slice(1)) {
    expect(MIGRATIONS[i]!.apply, file).toBe(
      (await import(/* @vite-ignore */ `../../src/store/migrations/${file}`)).apply,
    );
  }
});

describeEachStore("migrations", (store) => {
  it("leave the tables that the code expects, under the longest names, however often they run", async () => {
    const { db } = await open(await store.freshUrl(), LONGEST);
    await db.run(sql`DELETE FROM {migrations}`);
    expect(await migrate(db)).toEqual({ from: 0, to: MIGRATIONS.length });
    for (const each of Object.values(tables)) {
      expect((db.prefix + each.name).length, each.name).toBeLessThanOrEqual(63);
      await expectStored(db, each);
    }
  });

  it("add columns and indexes to stored rows, once", async () => {
    const { db } = await open(await store.freshUrl());
    const before = table({ name: "notes", columns: { id: "int" }, key: ["id"] });
    const after = extend(before, {
      columns: { amount: "bigint", label: "name", body: "text", extra: "text?" },
      indexes: { by_label: ["label", "amount"] },
    });
    const defaults = { amount: 2 ** 40, label: "", body: '["it\'s?"]', extra: null };
    await createTable(db, before);
    await db.insert(before, [{ id: 1 }]);
    for (let round = 0; round < 2; round++) {
      await db.transaction(async (tx) => {
        await createTable(tx, before);
        await addColumns(tx, after, defaults);
        await addIndexes(tx, after);
      });
    }
    await db.insert(before, [{ id: 2 }]);
    expect(await db.all(sql`SELECT * FROM {notes} ORDER BY id`)).toEqual([1, 2].map((id) => ({ id, ...defaults })));
    await expectStored(db, after);
  });

  if (store.kind !== "postgres") return;

  it("add the index that 0.1.0 left out under the longest names", async () => {
    const { db } = await open(await store.freshUrl(), LONGEST);
    await db.run(sql`DROP TABLE {alert_deliveries}`);
    await db.run(raw(db.dialect.createTable(tables.alertDeliveries)));
    await db.run(sql`CREATE INDEX {alert_deliveries_by_due} ON {alert_deliveries} (due_at)`);
    await db.run(sql`DELETE FROM {migrations} WHERE version > 1`);
    await migrate(db);
    await expectStored(db, tables.alertDeliveries);
  });
});
