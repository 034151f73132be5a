import mysql from "mysql2/promise";
import pg from "pg";
import { expect, it } from "vitest";
import { at, historyOf, startKit } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";
import { AWKWARD, connectAsApplication } from "./kit.js";

describeEachStore(
  "a call in the caller's transaction",
  (store) => {
    async function start(options = {}) {
      const kit = await startKit(store, options);
      return { ...kit, ...(await connectAsApplication(kit.url)) };
    }

    it("leaves nothing after a rollback, and has its events only after a commit", async () => {
      const { s, calls, transaction, run, begin } = await start();
      await s.jobs.put({ name: "old" });
      const doomed = await s.runs.schedule("work", { in: "1h", key: "doomed" });
      const events: string[] = [];
      for (const name of ["job:created", "job:deleted"] as const)
        s.on(name, (job) => events.push(`${name} ${job.name}`));
      for (const end of ["ROLLBACK", "COMMIT"]) {
        await begin();
        await s.runs.schedule("work", { data: { end }, key: "once", transaction });
        await s.jobs.put({ name: end, task: "work", triggers: [{ at: at(5) }] }, { transaction });
        await s.jobs.delete("old", { transaction });
        expect(await s.runs.cancel(doomed, { transaction })).toMatchObject({ state: "cancelled" });
        expect(events).toEqual([]);
        await run(end);
        expect((await s.runs.get(doomed))!.state).toBe(end === "COMMIT" ? "cancelled" : "pending");
        await s.settle();
      }
      await s.advance("10s");
      expect(calls.map((call) => call.job ?? call.data)).toEqual([{ end: "COMMIT" }, "COMMIT"]);
      expect((await s.jobs.list()).items.map((job) => job.name)).toEqual(["COMMIT"]);
      expect(events).toEqual(["job:created COMMIT", "job:deleted old"]);
    });

    it("is seen by every call after the commit, though no node is firing", async () => {
      const { s, transaction, run, begin } = await start({ standby: true });
      await s.jobs.put({ name: "gone" });
      await begin();
      const { id } = await s.runs.schedule("work", { key: "k", transaction });
      await s.jobs.put(
        [
          { name: "kept", data: { v: "older" } },
          { name: "gone", data: { v: 2 } },
        ],
        { transaction },
      );
      await run("COMMIT");
      expect(await s.runs.get(id)).toMatchObject({ state: "pending" });
      expect(await s.jobs.get("kept")).toMatchObject({ data: { v: "older" } });
      expect(await s.runs.cancelByKey("k")).toMatchObject({ id, state: "cancelled" });
      await s.jobs.put({ name: "kept", data: { v: "newer" } });
      await s.jobs.delete("gone");
      await s.activate();
      await s.advance("1s");
      expect((await s.jobs.list()).items).toMatchObject([{ name: "kept", data: { v: "newer" } }]);
      expect(await historyOf(s)).toMatchObject([{ id, state: "cancelled" }]);
    });

    it("sees the calls before it, even if they were not awaited, and tells of duplicates", async () => {
      const { s, calls, transaction, run, begin } = await start();
      const held = await s.runs.schedule("work", { in: "1s", key: "held", data: { n: 0 } });
      await s.runs.schedule("work", { key: "expired", keyTtl: "1ms" });
      await s.advance("10ms");
      await begin();
      const schedule = (key: string, n: number) => s.runs.schedule("work", { key, data: { n }, transaction });
      const outcomes = await Promise.all([
        schedule("held", 1),
        schedule("new", 2),
        schedule("new", 3),
        schedule("expired", 4),
      ]);
      expect(outcomes.map(({ duplicate }) => duplicate)).toEqual([true, false, true, false]);
      expect([outcomes[0].id, outcomes[2].id]).toEqual([held.id, outcomes[1].id]);
      for (const key of ["held", "new"]) {
        expect(await s.runs.cancelByKey(key, { transaction })).toMatchObject({ key, state: "cancelled" });
        expect(await s.runs.cancelByKey(key, { transaction })).toBeNull();
      }
      expect(await schedule("held", 5)).toMatchObject({ duplicate: false });
      await s.jobs.put({ name: "up" }, { transaction });
      await s.jobs.put({ name: "down", triggers: [{ dependsOn: ["up"] }] }, { transaction });
      await expect(s.jobs.delete("up", { transaction })).rejects.toThrow(/down depends on it/);
      await s.jobs.delete("down", { transaction });
      await s.jobs.delete("up", { transaction });
      await run("COMMIT");
      await s.advance("1m");
      expect(calls.flatMap((call) => call.data.n ?? []).sort((a, b) => a - b)).toEqual([4, 5]);
      expect((await s.jobs.list()).items).toEqual([]);
    });

    it("is refused whole, to the caller, whose transaction goes on", async () => {
      const { s, transaction, run, begin } = await start({ standby: true });
      await s.jobs.apply({ jobs: [{ name: "owned" }] }, { source: "file" });
      const taken = await s.runs.schedule("other", { key: "taken" });
      await begin();
      const before = await s.runs.schedule("work", { transaction });
      const many = Array.from({ length: 1200 }, (_, i) => ({ key: i === 600 ? "taken" : `key-${i}` }));
      await expect(s.runs.schedule("work", many, { transaction })).rejects.toMatchObject({ code: "conflict" });
      await expect(s.jobs.put([{ name: "a" }, { name: "owned", data: { v: 1 } }], { transaction })).rejects.toThrow(
        /source "file"/,
      );
      await expect(s.jobs.delete("missing", { transaction })).rejects.toMatchObject({ code: "not-found" });
      const after = await s.runs.schedule("work", { key: "key-0", transaction });
      await run("COMMIT");
      expect((await historyOf(s)).map(({ id }) => id).sort()).toEqual([taken.id, before.id, after.id].sort());
      expect((await s.jobs.list()).items).toMatchObject([{ name: "owned" }]);
    });

    it("may be larger than a statement", async () => {
      const { s, transaction, run, begin } = await start({ standby: true });
      const data = "中".repeat(80_000);
      const big = Array.from({ length: 40 }, (_, i) => ({ name: `big-${i}`, data }));
      await begin();
      await s.jobs.put([{ name: "after", triggers: [{ dependsOn: ["big-39"] }] }, ...big], { transaction });
      await run("COMMIT");
      expect((await s.jobs.get("big-0"))!.data).toBe(data);
      expect((await s.jobs.get("after"))!.triggers).toMatchObject([{ dependsOn: ["big-39"] }]);
    });

    it("keeps text as it is, whatever the session's settings", async () => {
      const { s, transaction, run, begin } = await start({ standby: true });
      if (store.kind === "postgres") await run("SET standard_conforming_strings = off; SET backslash_quote = off");
      else if (store.kind !== "sqlite") await run("SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'");
      await begin();
      const { id } = await s.runs.schedule(AWKWARD, { key: AWKWARD, group: "007", data: AWKWARD, transaction });
      expect(await s.runs.cancel(id, { transaction })).toMatchObject({ task: AWKWARD, group: "007", data: AWKWARD });
      for (const outcome of ["created", "unchanged"])
        expect(await s.jobs.put({ name: AWKWARD, data: AWKWARD }, { transaction })).toMatchObject({ outcome });
      await run("COMMIT");
      expect(await s.runs.get(id)).toMatchObject({ task: AWKWARD, key: AWKWARD, data: AWKWARD });
      expect(await s.jobs.get(AWKWARD)).toMatchObject({ data: AWKWARD });
    });

    it("is refused by a method that cannot take part, and for anything but an open transaction on the store", async () => {
      const { s, url, transaction } = await start();
      await s.jobs.put({ name: "a" });
      // @ts-expect-error It has no options.
      await expect(s.jobs.pause("a", { transaction })).rejects.toThrow(
        /jobs.pause cannot take part.*jobs.delete, jobs.put/,
      );
      await expect(s.jobs.get({ name: "a", transaction } as never)).rejects.toThrow(/cannot take part/);
      await expect(s.runs.schedule("work", { transaction })).rejects.toThrow(/^transaction: .*begun/);

      const other = await start();
      await other.begin();
      await expect(s.runs.schedule("work", { transaction: other.transaction })).rejects.toThrow(
        /not on the store's database/,
      );
      await other.run("ROLLBACK");

      const hint = store.kind === "sqlite" ? /another copy of SQLite/ : /not a pool/;
      const pool = url.startsWith("mysql") ? mysql.createPool(url) : new pg.Pool();
      const lookalike = { prepare() {}, exec() {}, isTransaction: true };
      for (const wrong of [pool, lookalike, null, "BEGIN"])
        await expect(s.runs.schedule("work", { transaction: wrong as never })).rejects.toThrow(hint);
      await pool.end();
      expect(await historyOf(s)).toEqual([]);
      expect((await s.jobs.get("a"))!.status.paused).toBe(false);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
