import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { createLogger } from "../../src/runtime/logger.js";
import { checkOptions } from "../../src/node/options.js";
import { openStore } from "../../src/store/open.js";
import { describeEachStore, type TestStore } from "../support/stores.js";
import { at, historyOf, startKit, storyOf } from "./kit.js";

/** A sound job and a victim, whose rows are damaged before a node adopts them. */
async function damaged(store: TestStore, statement: ReturnType<typeof sql>) {
  const first = await startKit(store, { standby: true });
  await first.s.calendars.put("days", { dates: ["2030-01-01"] });
  await first.s.jobs.put([
    { name: "sound", task: "work", triggers: [{ every: "1s" }] },
    { name: "victim", task: "work", triggers: [{ name: "t", every: "1s", exclude: ["days"] }] },
  ]);
  await first.s.runs.schedule("work", { at: at(1) });
  await first.s.stop();
  const opened = await openStore(checkOptions({ store: first.url, logger: createLogger({ level: "silent" }) }));
  onTestFinished(() => opened.close());
  await opened.db.run(statement);

  const { s } = await startKit(first.url);
  await s.advance("2s");
  expect(await storyOf(s, "sound")).toEqual(["0 succeeded", "1 succeeded", "2 succeeded"]);
  return { s, db: opened.db };
}

describeEachStore(
  "valid JSON of the wrong shape",
  (store) => {
    it.each([
      { type: "enqueue" },
      { type: "enqueue", runs: [{ id: "x" }] },
      { type: "put", jobs: [7] },
      { type: "upstream", signals: 7 },
      { type: "backfill", news: [null] },
    ])("in the request %j stops nothing, and the row is kept", async (change) => {
      const body = JSON.stringify(change);
      const { db } = await damaged(store, sql`INSERT INTO {changes} (shard, body) VALUES (0, ${body})`);
      expect(await db.all(sql`SELECT body FROM {changes}`)).toEqual([{ body }]);
    });

    it.each([null, { type: "jobs", ids: [["1e3", 0]] }, { type: "runs", ids: [[{}, 0]] }])(
      "in the notice %j stops nothing",
      async (change) => {
        const insert = sql`INSERT INTO {changes} (shard, body) VALUES (0, ${JSON.stringify(change)})`;
        const { db } = await damaged(store, insert);
        expect(await db.all(sql`SELECT body FROM {changes}`)).toEqual([]);
      },
    );

    it.each([7, { policy: { timeout: "soon" } }, { notBefore: "soon" }, { key: 7 }, { earlier: 7 }])(
      "in the run's detail %j fails that run alone",
      async (detail) => {
        const { s } = await damaged(store, sql`UPDATE {open_runs} SET detail = ${JSON.stringify(detail)}`);
        expect((await historyOf(s)).filter((run) => !run.job)).toMatchObject([{ state: "failed", attempt: 0 }]);
      },
    );

    it.each([
      { timeout: "soon", triggers: [{ name: "t", every: "1s" }] },
      { succeedWithin: 7, triggers: [{ name: "t", every: "1s" }] },
      { triggers: [{ name: "t", every: "1s", misfire: 7 }] },
    ])("in the definition %j breaks that job alone", async (definition) => {
      const text = JSON.stringify({ group: "default", name: "victim", overlap: "wait", ...definition });
      const { s } = await damaged(store, sql`UPDATE {jobs} SET definition = ${text} WHERE name = 'victim'`);
      await s.jumpTo(at(10));
      expect((await storyOf(s, "sound")).at(-1)).toBe("10 succeeded");
      expect((await s.jobs.get("victim"))!.status.triggers).toMatchObject([{ state: "broken" }]);
    });

    it.each(["7", "null", '{"dates":7}'])("in the calendar %s stops no other job", async (text) => {
      const { s } = await damaged(store, sql`UPDATE {calendars} SET definition = ${text}`);
      expect(await s.jobs.get("victim")).toBeTruthy();
    });

    it("in a calendar, while a delay's run ends, stops that trigger only until the calendar is put again", async () => {
      const { s, url } = await startKit(store);
      const days = { dates: ["2030-01-01"] };
      await s.calendars.put("days", days);
      await s.jobs.put({
        name: "job",
        task: "work",
        data: { takes: "5s" },
        triggers: [{ delay: "1s", exclude: ["days"] }],
      });
      await s.advance("1s");
      const opened = await openStore(checkOptions({ store: url }));
      onTestFinished(() => opened.close());
      await opened.db.run(sql`UPDATE {calendars} SET definition = 'torn'`);
      // Any change has the job read again.
      await s.jobs.pause("job");
      await s.jobs.resume("job");
      await s.advance("9s");
      expect((await s.jobs.get("job"))!.status.triggers).toMatchObject([{ state: "broken" }]);
      await s.calendars.put("days", days);
      await s.advance("2s");
      expect(await storyOf(s, "job")).toEqual(["0 succeeded", "11 running"]);
    });

    it.each(["7", '{"at":"soon"}'])("in the trigger's restart %s stops no other job", async (text) => {
      const { s } = await damaged(store, sql`UPDATE {triggers} SET restart = ${text} WHERE name = 't'`);
      expect(await s.jobs.get("victim")).toBeTruthy();
    });
  },
  { kinds: ["sqlite", "postgres"] },
);
