import pg from "pg";
import sql, { raw } from "sql-template-tag";
import { expect, it, onTestFinished, vi } from "vitest";
import { Database } from "../../src/store/database.js";
import { byKey } from "../../src/store/dialects/dialect.js";
import { Trip } from "../../src/store/dialects/postgres-trip.js";
import { readOpenRuns } from "../../src/store/runs/open.js";
import { settings } from "../../src/store/tables.js";
import { startPgBouncer, startPostgres } from "../support/servers/index.js";
import { describeWith, freshUrl } from "../support/stores.js";
import { open } from "./kit.js";

const row = (name: string) => ({ name, amount: 1, content: null });
const stored = (db: Database) => db.all(sql`SELECT name FROM {settings} WHERE name LIKE 'new%' ORDER BY name`);
const prepared = async (db: Database) => (await db.all(raw("SELECT name FROM pg_prepared_statements"))).length;

async function oneConnection(url?: string, changes = {}) {
  const { driver, prefix } = (await open(url ?? (await freshUrl("postgres")))).db;
  const db = new Database({ ...driver, dialect: { ...driver.dialect, ...changes } }, prefix, {
    size: 1,
    deadline: 20_000,
  });
  onTestFinished(() => db.close());
  await db.connectionId();
  return db;
}

describeWith(["postgres"], "statements on PostgreSQL", () => {
  it("make one trip for a transaction that only appends", async () => {
    const db = await oneConnection();
    const trips = vi.spyOn(Trip.prototype, "submit");
    onTestFinished(() => trips.mockRestore());
    await db.transaction(async (tx) => {
      await tx.append(settings, [row("new 1")]);
      await tx.append(settings, [row("new 2")]);
    });
    expect(trips).toHaveBeenCalledOnce();
    expect(await stored(db)).toEqual([{ name: "new 1" }, { name: "new 2" }]);
  });

  it("commit nothing if the transaction fails to begin, whenever they are sent", async () => {
    const db = await oneConnection(undefined, { begin: () => [raw("BEGIN BADLY")] });
    const failing = db.transaction(async (tx) => {
      await tx.append(settings, [row("new, with the beginning")]);
      await tx.append(settings, [{ ...row("new, and large"), content: "a".repeat(20_000) }, row("new, beside it")]);
      await tx.append(settings, [row("new, behind the first trip")]);
      await tx.all(raw("SELECT 1")).catch(() => {});
      await tx.append(settings, [row("new, after the failure")]);
    });
    await expect(failing).rejects.toThrow(/BADLY/);
    expect(await stored(db)).toEqual([]);
  });

  it("are prepared again if a failure kept the server from preparing them", async () => {
    const db = await oneConnection();
    const read = () => byKey(sql`SELECT amount FROM {settings} WHERE name = ${"next-job"}`);
    const failing = db.transaction((tx) => Promise.all([tx.all(raw("SELECT 1 / 0")), tx.all(read())]));
    await expect(failing).rejects.toThrow("division by zero");
    expect(await db.transaction((tx) => tx.all(read()))).toEqual([{ amount: 1 }]);
  });

  it("do not pile up on the server", async () => {
    const db = await oneConnection();
    const numbers = Array.from({ length: 500 }, (_, n) => n % 250);
    for (let round = 0; round < 2; round++) {
      const rows = await db.transaction((tx) =>
        Promise.all(numbers.map((n) => tx.one(byKey(raw(`SELECT ${n} AS n`))))),
      );
      expect(rows).toEqual(numbers.map((n) => ({ n })));
    }
    expect(await prepared(db)).toBe(100);
  });

  it("give numbers, truth values and nulls as such", async () => {
    const db = await oneConnection();
    const read = raw(
      "SELECT n, n::bigint AS big, n::numeric AS exact, n > 1 AS more, NULLIF(n, 2)::text AS text FROM generate_series(1, 2) n",
    );
    expect(await db.all(read)).toEqual([
      { n: 1, big: 1, exact: 1, more: false, text: "1" },
      { n: 2, big: 2, exact: 2, more: true, text: null },
    ]);
  });

  it("leave no timer of an application's default query_timeout running", async () => {
    pg.defaults.query_timeout = 600_000;
    onTestFinished(() => void (pg.defaults.query_timeout = undefined));
    const db = await oneConnection();
    const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
    const before = timers();
    for (let i = 0; i < 50; i++) await db.all(sql`SELECT 1 / ${i % 2}::int`).catch(() => {});
    expect(timers()).toBeLessThan(before + 10);
  });

  it("outlast a later release's new column", async () => {
    const db = await oneConnection();
    await readOpenRuns(db, ["a"]);
    await db.run(raw("ALTER TABLE {open_runs} ADD COLUMN later int"));
    expect(await readOpenRuns(db, ["a"])).toEqual([]);
  });

  it("fail if the commit that they make by themselves does", async () => {
    const db = await oneConnection();
    await db.run(raw("ALTER TABLE {settings} ADD UNIQUE (content) DEFERRABLE INITIALLY DEFERRED"));
    const twins = ["new 1", "new 2"].map((name) => ({ ...row(name), content: "same" }));
    await expect(db.insert(settings, twins)).rejects.toThrow("duplicate key");
  });
});

describeWith(["postgres", "pgbouncer"], "statements through a pooler", () => {
  it("leave nothing prepared in the session that it shares", async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    const bouncer = await startPgBouncer(postgres, { settings: { default_pool_size: 1 } });
    onTestFinished(() => bouncer.stop());
    const db = await oneConnection(await bouncer.createDatabase());
    await db.transaction((tx) => tx.insert(settings, [row("new")]));
    expect([await stored(db), await prepared(db)]).toEqual([[{ name: "new" }], 0]);
  });
});
