/** What a server's own version and settings allow. */
import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { faultOf } from "../../src/store/dialects/mysql.js";
import { jobStates, settings } from "../../src/store/tables.js";
import { query, startMariaDb, startMySql } from "../support/servers/index.js";
import { describeEachStore } from "../support/stores.js";
import { open } from "./kit.js";

const MB = 1024 * 1024;

it.each([
  ["5.7.44-log", "the server is MySQL 5.7.44; upgrade it to 8.0.13 or later"],
  ["8.0.4-rc", "the server is MySQL 8.0.4; upgrade it to 8.0.13 or later"],
  ["10.5.29-MariaDB-0+deb11u1", "the server is MariaDB 10.5.29; upgrade it to 10.6 or later"],
  ...["8.0.13", "8.0.41-32", "9.1.0", "10.6.4-MariaDB", "10.11.19-MariaDB-log", "11.4.2-MariaDB"].map((v) => [
    v,
    undefined,
  ]),
])("judges the server version %s", (version, fault) => {
  expect(faultOf({ version: version!, packet: 16 * MB, binlog: null })).toBe(fault);
});

describeEachStore(
  "a database's encoding",
  (store) => {
    async function databaseIn(encoding: string) {
      const url = await store.freshUrl();
      const name = `${new URL(url).pathname.slice(1)}_encoded`;
      await query(url, `CREATE DATABASE ${name} ENCODING '${encoding}' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0`);
      return `${url}_encoded`;
    }

    it("is refused, before any table is made, if it cannot hold all text", async () => {
      const url = await databaseIn("LATIN1");
      const message = expect.stringMatching(/encoding is LATIN1.*CREATE DATABASE name ENCODING 'UTF8'/);
      await expect(open(url)).rejects.toMatchObject({ code: "invalid", message });
      expect(await query(url, "SELECT * FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
    });

    it("may be SQL_ASCII, which keeps any bytes", async () => {
      const { db } = await open(await databaseIn("SQL_ASCII"));
      const rows = ["结算", "✓ 🔔"].map((text, job_id) => ({ job_id, state: text, pruned_before: null, fence: null }));
      await db.insert(jobStates, rows);
      expect(await db.all(sql`SELECT * FROM {job_states} ORDER BY job_id`)).toEqual(rows);
    });
  },
  { kinds: ["postgres"] },
);

describeEachStore(
  "a server's settings",
  (store) => {
    it("are refused with the remedy where they cannot work, and kept to otherwise", async () => {
      const start = store.kind === "mysql" ? startMySql : startMariaDb;
      const server = await start({
        settings: { "log-bin": "log", "server-id": 1, "binlog-format": "STATEMENT", "max-allowed-packet": "1M" },
      });
      onTestFinished(() => server.stop());
      await expect(open(server.url)).rejects.toThrow(/binlog_format=STATEMENT.*set binlog_format to ROW or MIXED/);
      await query(server.url, "SET GLOBAL binlog_format = 'MIXED'");
      await expect(open(server.url)).rejects.toThrow(/max_allowed_packet is 1048576 bytes.*set it to 4M or more/);
      await query(server.url, `SET GLOBAL max_allowed_packet = ${4 * MB}`);
      const { db } = await open(server.url);

      // Escaped, the first three are too large for one statement, and so is the last alone.
      const states = [1, 2, 3].map((n) => `${"\u0001".repeat(250_000)}${n}`).concat("\\".repeat(2.25 * MB));
      const rows = (mark: string) =>
        states.map((text, job_id) => ({ job_id, state: mark + text, pruned_before: null, fence: null }));
      const holds = async (mark: string) =>
        (await db.all<{ state: string }>(sql`SELECT state FROM {job_states} ORDER BY job_id`)).map(
          ({ state }, i) => state === mark + states[i],
        );
      await db.insert(jobStates, rows("a"));
      expect(await holds("a")).toEqual([true, true, true, true]);
      await db.transaction((tx) => tx.update(jobStates, rows("b"), { set: ["state"] }));
      expect(await holds("b")).toEqual([true, true, true, true]);

      const tooLarge = db.transaction(async (tx) => {
        await tx.insert(settings, [{ name: "half", amount: 1, content: null }]);
        await tx.insert(jobStates, [{ job_id: 99, state: "钟".repeat(1.5 * MB), pruned_before: null, fence: null }]);
      });
      const message = expect.stringMatching(/a row of about 47\d{5} bytes .* max_allowed_packet of 4194304; raise/);
      await expect(tooLarge).rejects.toMatchObject({ code: "too-large", message });
      expect([await db.all(sql`SELECT * FROM {settings} WHERE name = 'half'`), db.abandoned]).toEqual([[], false]);
    });
  },
  { kinds: ["mariadb", "mysql"] },
);
