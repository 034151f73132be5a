import sql from "sql-template-tag";
import { expect, it } from "vitest";
import { connect, task } from "../../src/index.js";
import { openStore } from "../../src/store/open.js";
import { describeEachStore } from "../support/stores.js";
import { type Call, releasedStore, seen, upgrade } from "./released.js";

/** Jobs and calendars whose definitions an upgrade may spell anew. Their instants are compared like any other's. */
const RESPELLED = /^numbered-weekdays|^five-fields/;
/** Jobs that 0.1.0 fired at wrong instants. */
const CORRECTED = /vancouver|five-fields-calendar/;

const everything = { limit: 1000 };
const inOrder = (calls: Call[]) =>
  calls
    .filter(({ job = "" }) => !CORRECTED.test(job))
    .map(({ job, at, attempt, data, state, upstream }) => JSON.stringify([job, at, attempt, data, state, upstream]))
    .sort();

describeEachStore(
  "a store that 0.1.0 wrote",
  (store) => {
    it("opens whole", async () => {
      const { s } = await upgrade(await releasedStore(store), { standby: true, listen: "127.0.0.1:0" });

      const jobs = (await s.jobs.list(everything)).items.filter(({ name }) => name !== "put-in-transaction");
      expect(jobs.map(({ group, name }) => [group, name])).toEqual(seen.jobs.map((job: any) => [job.group, job.name]));
      for (const [i, { status, triggers, ...definition }] of seen.jobs.entries()) {
        const { paused, source, createdAt, nextFireAt } = status;
        expect(jobs[i]).toMatchObject({ ...definition, status: { paused, source, createdAt } });
        if (!RESPELLED.test(definition.name)) expect(jobs[i]!.triggers).toEqual(triggers);
        if (!CORRECTED.test(definition.name)) expect(jobs[i]!.status.nextFireAt, definition.name).toBe(nextFireAt);
      }
      expect((await s.calendars.list()).items).toMatchObject(
        seen.calendars.map((calendar: any) => (RESPELLED.test(calendar.name) ? { name: calendar.name } : calendar)),
      );

      for (const run of seen.runs) expect(await s.runs.get(run.id)).toMatchObject(run);
      for (const [id, log] of Object.entries(seen.logs)) expect(await s.runs.logs(id)).toMatchObject(log as object);
      expect((await s.backfills.list()).items).toMatchObject(seen.backfills);
      expect((await s.alerts.list({ job: "fails" })).items).toMatchObject([seen.alerts[0]]);
      expect(await s.alerts.destinations()).toMatchObject(seen.destinations);
      expect((await s.audit.list(everything)).items.slice(-seen.audit.length)).toMatchObject(seen.audit);

      const as = (name: string) => connect({ url: s.url!, token: seen.tokens[name] });
      expect(await as("admin").tokens.self()).toMatchObject({ name: "admin", role: "admin" });
      expect((await as("billing").jobs.list()).items.map(({ name }) => name)).toEqual(["settle", "结算/eu"]);
      await expect(as("revoked").tokens.self()).rejects.toMatchObject({ code: "unauthorized" });
    });

    it("keeps a calendar that a hand put from any file, and gives one of a file to the first that puts it", async () => {
      const url = await releasedStore(store, (text) =>
        text.replace('"calendars.put","target":"five-fields"', '"jobs.apply","target":"five-fields"'),
      );
      const { s } = await upgrade(url, { standby: true });
      const calendars = { holidays: { dates: [] }, "five-fields": { dates: [] } };
      const applied = await s.jobs.apply({ source: "file", calendars }, { keepOthers: true });
      expect(applied.calendars.map(({ outcome }) => outcome)).toEqual(["kept", "updated"]);
    });

    it("keeps the logs that it stored when their runs are retried", async () => {
      const { s } = await upgrade(await releasedStore(store));
      const id = "1we-0myjjug00-1-1";
      await s.runs.retry(id);
      await s.settle();
      const added = seen.logs[id].slice(-2).map(({ attempt, message }: any) => ({ attempt: attempt + 1, message }));
      expect(await s.runs.logs(id)).toMatchObject([...seen.logs[id], ...added]);
    });

    it("names the weekdays that it numbered, so that all that it holds can be put again", async () => {
      const url = await releasedStore(store);
      const { s } = await upgrade(url);
      await s.advance("1s");
      const triggerOf = async (name: string) => (await s.jobs.get(name))!.triggers[0];
      expect(await triggerOf("numbered-weekdays")).toMatchObject({ cron: "0 0 9 * * SUN-THU" });
      expect(await triggerOf("numbered-weekdays-with-year")).toMatchObject({ cron: "0 0 9 * * MON,FRI#2 2027" });
      expect(await triggerOf("numbered-weekdays-with-mark")).toMatchObject({ cron: "0 0 9 ? * 2" });
      expect(await triggerOf("numbered-weekdays-inline")).toMatchObject({ exclude: [{ cron: "* * * * * SUN" }] });
      expect(await triggerOf("put-in-transaction")).toMatchObject({ cron: "0 0 15 * * MON" });
      const file = await s.jobs.export();
      expect(file.calendars!["numbered-weekdays"]).toEqual({ cron: "* * * * * FRI-SAT" });
      const { jobs } = await s.jobs.apply(file, { source: "again", dryRun: true });
      expect(new Set(jobs.map(({ outcome }) => outcome))).toEqual(new Set(["unchanged"]));
      const opened = await openStore({ store: url, cluster: "default", tablePrefix: "carillon_" });
      const versions = await opened.db.all(sql`SELECT definition FROM {job_versions}`).finally(() => opened.close());
      expect(JSON.stringify(versions)).toContain("0 0 10 * * WED,THU");
    });

    it("does not fire a dependent again for an instant that 0.1.0 fired it for", async () => {
      const { s, instantsOf } = await upgrade(await releasedStore(store));
      const [fired] = (await s.runs.list({ job: "after-one" })).items;
      const upstream = (await s.runs.list({ job: "extract" })).items.find(
        (run) => run.scheduledAt === fired!.scheduledAt,
      );
      // As a new trigger, it would give its run another id.
      await s.jobs.delete("after-one");
      await s.jobs.put({ name: "after-one", task: "work", triggers: [{ dependsOn: ["extract"] }] });
      await s.runs.retry(upstream!);
      await s.settle();
      expect([instantsOf("extract"), instantsOf("after-one")]).toEqual([[fired!.scheduledAt], []]);
    });

    it("does not apply its declarations again for the new default of recover", async () => {
      const url = await releasedStore(store);
      const { s } = await upgrade(url);
      expect(await s.jobs.get("declared")).toMatchObject({ recover: false, status: { version: 1 } });
      expect(await s.jobs.get("declared-and-edited")).toMatchObject({ triggers: [{ cron: "30 5 * * *" }] });
      await s.stop();

      const changed = await upgrade(url, { tasks: [task("declared", { cron: "0 6 * * *" }, () => {})] });
      expect(await changed.s.jobs.get("declared")).not.toHaveProperty("recover");
    });

    it("goes on to make the calls that 0.1.0 would have made", async () => {
      const { s, calls, instantsOf } = await upgrade(await releasedStore(store));
      const vancouver = async () => (await s.jobs.get("vancouver"))!.status.nextFireAt;
      await expect.poll(vancouver, { timeout: 20_000 }).toBe("2027-01-08T16:00:00.000Z");
      await s.advance("7d");

      expect(inOrder(calls)).toEqual(inOrder(seen.calls));
      expect(instantsOf("vancouver").map((at) => at.slice(11, 16))).toEqual(Array(7).fill("16:00"));
      expect(instantsOf("five-fields-calendar")).toEqual(["2027-01-14T13:00:00.000Z", "2027-01-14T13:00:30.000Z"]);
      expect(await s.backfills.get(seen.backfills[0].id)).toMatchObject({ state: "completed", succeeded: 5 });
      expect(await s.runs.schedule("work", { key: "done" })).toMatchObject({ duplicate: true });
      await expect(s.runs.schedule("another", { key: "done" })).rejects.toMatchObject({ code: "conflict" });
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
