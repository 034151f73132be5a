import { writeFileSync } from "node:fs";
import { join } from "node:path";
import sql, { raw, type Sql } from "sql-template-tag";
import { describe, expect, it } from "vitest";
import { Session } from "../../src/store/session.js";
import { counters, jobStates, settings, triggers } from "../../src/store/tables.js";
import { freePort, tempDir } from "../support/process.js";
import { describeEachStore } from "../support/stores.js";
import { open } from "./kit.js";

describeEachStore("the store", (store) => {
  it("writes more text in one call than any one statement could carry", async () => {
    const { db } = await open(await store.freshUrl());
    const state = JSON.stringify("'\\\"🔔".repeat(30_000));
    const rows = Array.from({ length: 80 }, (_, job_id) => ({
      job_id,
      state,
      fence: null,
      pruned_before: job_id % 2 ? 2 ** 53 - 1 : null,
    }));
    await db.insert(jobStates, rows);
    const read = await db.all<(typeof rows)[0]>(sql`SELECT * FROM {job_states} ORDER BY job_id`);
    expect(read.map((row) => ({ ...row, state: row.state === state }))).toEqual(
      rows.map((row) => ({ ...row, state: true })),
    );
  });

  it("merges on conflict, and updates only rows that hold what is expected", async () => {
    const { db } = await open(await store.freshUrl());
    const row = {
      minute_at: 1,
      node: "n",
      pool: "池",
      succeeded: 2,
      failed: 2,
      missed: 2,
      started: 2,
      lateness_sum: 2,
      lateness_max: 5,
      stored_successes: 0,
      stored_others: 0,
      duration_sum: 2,
    };
    await db.insert(counters, [row]);
    await db.insert(counters, [{ ...row, succeeded: 3, failed: 3, missed: 3, lateness_max: 4 }], {
      add: ["succeeded"],
      replace: ["failed"],
      greatest: ["lateness_max"],
    });
    await db.insert(counters, [{ ...row, started: 99 }], {});
    const update = (expected: number) =>
      db.update(counters, [{ ...row, old_missed: expected, missed: 7 } as typeof row], {
        set: ["missed"],
        expect: ["missed"],
      });
    expect([await update(3), await update(2)]).toEqual([0, 1]);
    expect(await db.all(sql`SELECT * FROM {counters}`)).toEqual([{ ...row, succeeded: 5, failed: 3, missed: 7 }]);
  });

  it("rolls back a transaction that fails", async () => {
    const { db } = await open(await store.freshUrl());
    const failing = db.transaction(async (tx) => {
      await tx.insert(settings, [{ name: "half", amount: 1, content: null }]);
      await tx.run(sql`SELECT no_such_column FROM {settings}`);
    });
    await expect(failing).rejects.toThrow(/no_such_column/);
    expect(await db.all(sql`SELECT * FROM {settings} WHERE name = 'half'`)).toEqual([]);
  });

  if (store.kind === "postgres") {
    it("cannot look up runs or triggers by walking their wake index, whatever the statistics say", async () => {
      const { db } = await open(await store.freshUrl());
      const planWithoutKey = (table: string, test: string) =>
        db.transaction(async (tx) => {
          // With the key gone and scans priced out, the planner takes the other index if it possibly can.
          await tx.run(raw(`ALTER TABLE {${table}} DROP CONSTRAINT IF EXISTS {${table}_pkey}`));
          return JSON.stringify(await tx.all(raw(`EXPLAIN DELETE FROM {${table}} WHERE ${test}`)));
        });
      expect(await planWithoutKey("open_runs", "id = ANY('{a,b}')")).not.toContain("by_wake");
      expect(await planWithoutKey("triggers", "job_id = ANY('{1,2}')")).not.toContain("by_wake");
      expect(await planWithoutKey("open_runs", "wake_at = 0 AND id > 'a'")).toContain("by_wake");
    });

    it("updates by key, though the statistics say that no row holds what all are expected to", async () => {
      const { db } = await open(await store.freshUrl());
      const blank = { name: "t", next_at: 1, last_at: 1, wake_at: 1, restart: null, resumed_at: null, error: null };
      const same = { ...blank, number: 1, version: 1, ordinal: 0, anchor: 0, paused: 0 };
      const rows = Array.from({ length: 2000 }, (_, job_id) => ({ ...same, job_id }));
      await db.insert(triggers, rows);
      await db.run(sql`ANALYZE {triggers}`);
      let plan = "";
      await db.transaction((tx) => {
        const run = async (statement: Sql) => {
          plan = JSON.stringify(await tx.all(sql`EXPLAIN ${statement}`));
          return { rows: [], count: 0 };
        };
        const fired = rows.map((row) => ({ ...row, ordinal: 8 }));
        return new Session(db.dialect, db.prefix, { run }).update(triggers, fired, {
          set: ["next_at"],
          expect: ["version", "ordinal"],
        });
      });
      expect(plan).toMatch(/Index Cond: \(\(job_id = /);
    });
  }

  if (store.kind === "memory") return;

  it("keeps stores with different prefixes apart, at the longest names allowed", async () => {
    const url = await store.freshUrl();
    const long = await open(url, { tablePrefix: "p".repeat(20), cluster: "c".repeat(20) });
    const plain = await open(url);
    await long.db.insert(jobStates, [{ job_id: 1, state: null, fence: null, pruned_before: null }]);
    expect(await plain.db.all(sql`SELECT * FROM {job_states}`)).toEqual([]);
    expect([long.schema.from, plain.schema.from, (await open(url)).schema.from]).toEqual([0, 0, plain.schema.to]);
  });
});

describe("opening a store", () => {
  it.each([
    ["redis://user:hunter2@localhost", /"redis:" is not a kind of store/],
    ["carillon.db", /not a valid URL/],
    ["postgres://user:hunter2/x@localhost/db", /percent-encoded/],
    ["postgres://user:12#hunter2@localhost/db", /percent-encoded/],
    ["postgres://user:12?hunter2@localhost/db", /percent-encoded/],
  ])("refuses %s without repeating a password", async (url, message) => {
    const error = await open(url).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "invalid", message: expect.stringMatching(message) });
    expect(error.message).not.toContain("hunter2");
  });

  it.each(["postgres", "mysql"])("names the %s server that does not answer, without its password", async (scheme) => {
    const address = `127.0.0.1:${await freePort()}`;
    const error = await open(`${scheme}://user:hunter2@${address}/db`).catch((thrown) => thrown);
    expect(error.message).toMatch(new RegExp(`^cannot open the store ${scheme}://${address}/db: .*ECONNREFUSED`));
    expect(error.message).not.toContain("hunter2");
  });

  it("says so when a file is not a database", async () => {
    const path = join(tempDir(), "notes.txt");
    writeFileSync(path, "These are somebody's notes, and long enough to look like a header.".repeat(9));
    await expect(open(`sqlite:${path}`)).rejects.toThrow(/not a database/);
  });
});
