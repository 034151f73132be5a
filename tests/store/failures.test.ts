import sql, { raw } from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import type { Database, DatabaseOptions } from "../../src/store/database.js";
import type { Session } from "../../src/store/session.js";
import { settings } from "../../src/store/tables.js";
import { query } from "../support/servers/index.js";
import { describeEachStore } from "../support/stores.js";
import { open } from "./kit.js";

const row = (name: string) => ({ name, amount: 1, content: null });
const raise = sql`UPDATE {settings} SET amount = amount + 1 WHERE name = 'held'`;

function oneConnection(db: Database, options: Partial<DatabaseOptions> = {}) {
  const own = db.separate({ size: 1, deadline: 20_000, ...options });
  onTestFinished(() => own.close());
  return own;
}

/** Leaves a transaction open with the row `held` locked. What it resolves to lets the transaction commit. */
async function holdRow(db: Database) {
  await db.insert(settings, [row("held")]);
  let commit!: () => void;
  let transaction!: Promise<void>;
  await new Promise<void>((locked) => {
    transaction = db.transaction(async (tx) => {
      await tx.run(raise);
      await new Promise<void>((resolve) => locked(void (commit = resolve)));
    });
  });
  onTestFinished(() => commit());
  return () => (commit(), transaction);
}

describeEachStore("a statement that fails", (store) => {
  const sessionOf = (db: Session) =>
    db.one(
      raw(
        `SELECT ${{ postgres: "pg_backend_pid()", memory: 1, sqlite: 1 }[store.kind as string] ?? "CONNECTION_ID()"} AS id`,
      ),
    );

  it("leaves its connection in use, in a transaction or alone", async () => {
    const db = oneConnection((await open(await store.freshUrl())).db);
    const session = await sessionOf(db);
    const refused = sql`UPDATE {settings} SET no_such_column = 1`;
    await expect(db.run(refused)).rejects.toThrow(/no_such_column/);
    await expect(db.transaction((tx) => tx.run(refused))).rejects.toThrow(/no_such_column/);
    await expect(db.transaction(() => Promise.reject(new TypeError("a bug")))).rejects.toThrow("a bug");
    expect([await sessionOf(db), db.abandoned]).toEqual([session, false]);
  });

  it("is the error of its transaction, though others were sent behind it", async () => {
    const { db } = await open(await store.freshUrl());
    const failing = db.transaction(async (tx) => {
      tx.run(sql`UPDATE {settings} SET no_such_column = 1`).catch(() => {});
      const sent = Array.from({ length: 50 }, (_, i) => tx.insert(settings, [row(`after-${i}`)]).catch((e) => e));
      // Blocking lets all the answers arrive together.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
      for (const error of await Promise.all(sent)) expect(error.message).toMatch(/no_such_column/);
    });
    await expect(failing).rejects.toThrow(/no_such_column/);
    expect(await db.all(sql`SELECT * FROM {settings} WHERE name LIKE 'after-%'`)).toEqual([]);
  });

  it("fails its transaction or its rehearsal, though nobody waited for it", async () => {
    const { db } = await open(await store.freshUrl());
    const work = async (tx: Session) => {
      await tx.append(settings, [row("first")]);
      await tx.append({ ...settings, name: "no_such_table" }, [row("second")]);
    };
    await expect(db.transaction(work)).rejects.toThrow(/no_such_table/);
    await expect(db.rehearse(work)).rejects.toThrow(/no_such_table/);
    await db.rehearse((tx) => tx.append(settings, [row("first")]));
    expect(await db.all(sql`SELECT * FROM {settings} WHERE name = 'first'`)).toEqual([]);
  });

  if (store.kind === "memory" || store.kind === "sqlite") return;

  it("has its transaction tried again if it lost a race, though others were sent behind it", async () => {
    const { db } = await open(await store.freshUrl());
    let tries = 0;
    await db.transaction(async (tx) => {
      tx.insert(settings, [row(++tries === 1 ? "next-job" : "free")]).catch(() => {});
      const sent = Array.from({ length: 50 }, (_, i) => tx.insert(settings, [row(`after-${i}`)]));
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
      await Promise.all(sent);
    });
    expect(tries).toBe(2);
  });

  it("is a lock timeout if it waited for a row for longer than lockWait", async () => {
    const { db } = await open(await store.freshUrl());
    const commit = await holdRow(db);
    const [inside, alone] = [1, 2].map(() => oneConnection(db, { lockWait: 50 })) as [Database, Database];
    const session = await sessionOf(inside);
    const write = (tx: Session) => Promise.all([tx.insert(settings, [row("first")]), tx.run(raise)]);
    const errors = await Promise.all([inside.transaction(write), alone.run(raise)].map((each) => each.catch((e) => e)));
    expect(errors.map((error) => [db.dialect.isLockTimeout(error), db.dialect.isConflict(error)])).toEqual([
      [true, false],
      [true, false],
    ]);
    await commit();
    await inside.transaction(write);
    expect(await db.one(sql`SELECT amount FROM {settings} WHERE name = 'held'`)).toEqual({ amount: 3 });
    expect([await sessionOf(inside), inside.abandoned]).toEqual([session, false]);
  });
});

describeEachStore(
  "a frozen node's session",
  (store) => {
    it("is ended under ALTER ROLE … SET ROLE too", async () => {
      const url = new URL(await store.freshUrl());
      const [login, owner] = ["login", "owner"].map((name) => `${name}_${url.pathname.slice(1)}`);
      await query(
        url.href,
        `CREATE ROLE ${owner}; GRANT ALL ON SCHEMA public TO ${owner};
      CREATE ROLE ${login} LOGIN PASSWORD '${url.password}' IN ROLE ${owner}; ALTER ROLE ${login} SET ROLE ${owner}`,
      );
      const db = oneConnection((await open(Object.assign(url, { username: login }).href)).db, { lockWait: 5000 });
      const commit = await holdRow(oneConnection(db, { owner: login }));
      await db.driver.endSessions(db.runner, login!);
      expect(await db.run(raise)).toBe(1);
      await expect(commit()).rejects.toMatchObject({ code: "unavailable" });
      expect(await db.one(sql`SELECT current_user AS name`)).toEqual({ name: owner });
    });
  },
  { kinds: ["postgres"] },
);
