import { expect, it, test } from "vitest";
import { connect } from "../../src/index.js";
import type { JobHistoryEntry } from "../../src/operations/jobs/history.js";
import { serve } from "../http/kit.js";
import { at, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const settle = { group: "billing", name: "settle" };
const job = (more: object = {}) => ({ ...settle, task: "work", triggers: [{ cron: "0 2 * * *" }], ...more });
const others = (more: object = {}) =>
  Array.from({ length: 55 }, (_, i) => ({ group: "billing", name: `other-${i}`, ...more }));
const told = ({ version, event, scope, operation, bulk }: JobHistoryEntry) =>
  [version, event, scope, operation, bulk && "bulk"].filter(Boolean).join(" ");

describeEachStore("a job's history", (store) => {
  it("has its versions, bulk writes and wider pauses, in order, whatever the size of a page", async () => {
    const { s } = await startKit(store);
    await s.groups.pause("billing");
    await s.jobs.put(job({ timeout: "5m" }));
    await s.groups.resume("billing");
    await s.groups.pause("shop");
    await s.jobs.put([...others(), job({ timeout: "10m" })]);
    await s.triggers.pause(settle, "cron");
    await s.advance("1s");
    await s.jobs.put(others({ description: "This one leaves it alone" }));
    await s.cluster.pause();
    await s.advance("1s");
    await s.groups.delete("billing");
    await s.jobs.restore(settle, 1);

    const { items } = await s.jobs.history(settle);
    expect(items.map(told)).toEqual([
      "4 created jobs.restore",
      "3 deleted groups.delete bulk",
      "paused all cluster.pause",
      "paused trigger triggers.pause",
      "2 updated jobs.put bulk",
      "resumed group groups.resume",
      "1 created jobs.put",
    ]);
    expect(items[4]).toMatchObject({ actor: "library", changes: [{ field: "timeout", from: "5m", to: "10m" }] });
    expect(items.filter((each) => each.restorable).map((each) => each.version)).toEqual([2, 1]);
    expect(await s.jobs.get(settle)).toMatchObject({ timeout: "5m", status: { version: 4 } });
    for (const limit of [1, 2]) {
      const paged = [];
      let cursor: string | undefined;
      do {
        const page = await s.jobs.history(settle, { limit, cursor });
        paged.push(...page.items);
        cursor = page.cursor ?? undefined;
      } while (cursor);
      expect(paged).toEqual(items);
    }
    const found = await s.audit.list({ target: "billing/settle" });
    expect(found.items.map((each) => each.operation)).toEqual(["jobs.restore", "triggers.pause", "jobs.put"]);
  });

  it("lets one of two puts with the same ifVersion through, for jobs and calendars", async () => {
    const { s, url } = await startKit(store);
    const other = url.startsWith("memory") ? s : connect({ store: url });
    const race = async (put: (api: typeof other, text: string) => Promise<unknown>) => {
      const ends = await Promise.allSettled([put(s, "2027-10-01"), put(other, "2027-10-02")]);
      expect(ends.map((end) => (end.status === "fulfilled" ? "ok" : String(end.reason.code))).sort()).toEqual([
        "conflict",
        "ok",
      ]);
      return ends[0].status === "fulfilled" ? "2027-10-01" : "2027-10-02";
    };
    for (const ifVersion of [0, 1]) {
      const timeout = `${ifVersion + 1}m`;
      const description = await race((api, text) => api.jobs.put(job({ description: text, timeout }), { ifVersion }));
      expect(await s.jobs.get(settle)).toMatchObject({ description, status: { version: ifVersion + 1 } });
      const more = `2028-01-0${ifVersion + 1}`;
      const date = await race((api, text) => api.calendars.put("off", { dates: [text, more] }, { ifVersion }));
      expect(await s.calendars.get("off")).toMatchObject({
        definition: { dates: [date, more] },
        version: ifVersion + 1,
      });
    }
    if ("close" in other) await other.close();

    await s.jobs.delete(settle);
    await expect(s.jobs.put(job(), { ifVersion: 2 })).rejects.toThrow("has been deleted since its version 2");
    await s.calendars.delete("off");
    await s.calendars.put("off", { weekly: ["SUN"] });
    await expect(s.calendars.put("off", { dates: [] }, { ifVersion: 1 })).rejects.toThrow("is now at version 3");
  });
});

test("an edit's audit entry has old and new values, and of data only the keys", async () => {
  const { s } = await startKit("memory:");
  const nightly = { name: "nightly", cron: "0 2 * * *", data: { pin: "secret-1" } };
  const data = { region: "secret-2", gone: 1, same: 1 };
  await s.jobs.put(job({ data, retry: { maxAttempts: 2 }, triggers: [nightly, { name: "old", every: "1h" }] }));
  await s.jobs.put(
    job({
      data: { region: "secret-3", same: 1, fresh: "secret-4" },
      retry: { maxAttempts: 3 },
      timeout: "1m",
      triggers: [
        { ...nightly, cron: "0 3 * * *", data: { pin: "secret-5" } },
        { name: "new", every: "2h", data: { key: "secret-6" } },
      ],
    }),
  );
  await s.calendars.put("off", { workingDays: { holidays: ["2027-10-01", "2027-10-04"] } });
  await s.calendars.put("off", { workingDays: { holidays: ["2027-10-01"], makeUp: ["2027-10-09"] } });
  const { items } = await s.audit.list();
  expect(items[2].detail).toEqual({
    job: "updated",
    version: 2,
    changes: [
      { field: "data", added: ["fresh"], removed: ["gone"], changed: ["region"] },
      { field: "retry.maxAttempts", from: 2, to: 3 },
      { field: "timeout", to: "1m" },
      { field: "triggers.nightly.cron", from: "0 2 * * *", to: "0 3 * * *" },
      { field: "triggers.nightly.data", changed: ["pin"] },
      { field: "triggers.old", from: { every: "1h" } },
      { field: "triggers.new", to: { every: "2h" } },
      { field: "triggers.new.data", added: ["key"] },
    ],
  });
  expect(items[0].detail).toMatchObject({
    changes: [
      { field: "workingDays.holidays", removed: ["2027-10-04"] },
      { field: "workingDays.makeUp", added: ["2027-10-09"] },
    ],
  });
  expect(JSON.stringify([items, await s.jobs.history(settle)])).not.toContain("secret");

  await s.jobs.put(job({ triggers: Array.from({ length: 1000 }, (_, i) => ({ name: `t${i}`, every: `${i + 1}d` })) }));
  const [large] = (await s.jobs.history(settle, { limit: 1 })).items;
  expect(large.changes!.length + large.omitted!).toBe(1007);
  expect(JSON.stringify(large).length).toBeLessThan(20_000);
});

test("a change is still listed when its version is too old to restore", async () => {
  const { s } = await startKit("memory:", { retention: { maxAge: "1m", failureMaxAge: "1m" } });
  await s.jobs.put(job({ timeout: "5m" }));
  await s.jobs.put(job({ timeout: "6m" }));
  await s.advance("10m");
  await expect.poll(() => s.jobs.getVersion(settle, 1)).toBeNull();
  expect((await s.jobs.history(settle)).items).toMatchObject([
    { version: 2, changes: [{ field: "timeout", from: "5m", to: "6m" }] },
    { version: 1, restorable: false },
  ]);
  await expect(s.jobs.restore(settle, 1)).rejects.toThrow("too long ago");
  await expect(s.jobs.restore(settle, 9)).rejects.toThrow("has no version 9; its latest is 2");
});

test("a restore over HTTP reaches no further than its token, and a dry run changes nothing", async () => {
  const { scheduler, as, call } = await serve();
  await scheduler.jobs.put({ group: "shop", name: "orders" });
  for (const more of [{ executor: "vault" }, { triggers: [{ dependsOn: [{ group: "shop", name: "orders" }] }] }, {}])
    await scheduler.jobs.put(job(more));
  await scheduler.jobs.put(job({ timeout: "1m" }));
  const { secret } = await as("operator", ["billing"]);
  const restore = (version: number, body = {}) =>
    call(`POST /api/v1/jobs/billing/settle/versions/${version}/restore`, body, secret);
  expect([(await restore(1)).status, (await restore(2)).status]).toEqual([403, 403]);
  expect((await restore(3, { dryRun: true })).body).toMatchObject({ changes: [{ field: "timeout", from: "1m" }] });
  expect((await restore(3, { ifVersion: 3 })).status).toBe(409);
  expect((await restore(3, { ifVersion: 4 })).body).toMatchObject({ outcome: "updated" });
  expect((await scheduler.jobs.history(settle)).items[0]).toMatchObject({ version: 5, restored: 3 });
});

test("a takeover with no other edit lasts through the file's next start, for a job and a calendar", async () => {
  const { s } = await startKit("memory:");
  const file = { source: "file", calendars: { off: { dates: ["2027-10-01"] } }, jobs: [job()] };
  const sources = async () => [(await s.jobs.get(settle))!.status.source, (await s.calendars.get("off"))!.source];
  await s.jobs.apply(file);
  await s.jobs.put(job(), { force: true });
  await s.calendars.put("off", file.calendars.off, { force: true });
  await s.jobs.apply(file, { keepOthers: true, prune: true });
  expect(await sources()).toEqual([null, null]);
  expect((await s.jobs.history(settle)).items[0]).toMatchObject({
    event: "taken-over",
    changes: [{ field: "source", from: "file", to: null }],
  });
  await s.jobs.apply(file, { force: true });
  expect(await sources()).toEqual(["file", "file"]);
});

test("a date added to a file's calendar needs force, and is kept until the file has it too", async () => {
  const { s } = await startKit("memory:");
  const file = (...dates: string[]) => ({
    source: "file",
    calendars: { off: { dates } },
    jobs: [job({ description: dates.join(), triggers: [{ cron: "0 2 * * *", exclude: ["off"] }] })],
  });
  const added = { dates: ["2027-10-01", "2027-03-01"] };
  await s.jobs.apply(file("2027-10-01"));
  await expect(s.calendars.put("off", added)).rejects.toThrow('the calendar "off": it belongs to the source "file"');
  await s.calendars.put("off", added, { force: true });
  await expect(s.jobs.apply(file("2027-10-01"))).rejects.toThrow("it was last put by hand");
  const { calendars } = await s.jobs.apply(file("2027-10-02"), { keepOthers: true });
  expect(calendars).toEqual([{ name: "off", outcome: "kept", reason: "it was last put by hand" }]);
  expect((await s.jobs.get(settle))!.status.nextFireAt).toBe("2027-03-02T02:00:00.000Z");
  await s.jobs.apply(file(...added.dates));
  expect(await s.calendars.get("off")).toMatchObject({ source: "file", version: 2 });
});

test.each([
  ["an edited trigger keeps", { name: "a", cron: "0 2 * * *" }, [{ name: "a", every: "1h" }], ["paused"]],
  ["an unnamed trigger whose kind changes keeps", { cron: "0 2 * * *" }, [{ every: "1h" }], ["paused"]],
  ["a trigger of another name does not get", { name: "a", cron: "0 2 * * *" }, [{ every: "1h" }], ["scheduled"]],
  ["two new ones do not get", { cron: "0 2 * * *" }, [{ every: "1h" }, { delay: "1h" }], ["scheduled", "scheduled"]],
])("%s the pause", async (_what, before, after, states) => {
  const { s } = await startKit("memory:");
  await s.jobs.put(job({ triggers: [before] }));
  await s.triggers.pause(settle, (await s.triggers.list(settle))[0].name);
  const { triggers } = await s.jobs.preview(job({ triggers: after }));
  await s.jobs.put(job({ triggers: after }));
  expect((await s.triggers.list(settle)).map(({ state }) => state)).toEqual(states);
  expect(triggers.map((each) => (each!.paused ? "paused" : "scheduled"))).toEqual(states);
});

test("a job's preview is what putting it does", async () => {
  const { s } = await startKit("memory:");
  await s.jobs.put(job());
  const past = (name: string, hours: number, misfire: string) => ({ name, at: at(-3600 * hours), misfire });
  const edited = job({ triggers: [{ every: "1d", jitter: "1h" }, past("a", 1, "once"), past("b", 2, "skip")] });
  const { triggers } = await s.jobs.preview(edited);
  expect(triggers.map((each) => each!.dueAtOnce)).toEqual([false, true, true]);
  await s.jobs.put(edited);
  await s.advance("1s");
  expect(await storyOf(s, settle)).toEqual(["-7200 succeeded", "-3600 succeeded"]);
  expect((await s.jobs.get(settle))!.status.nextFireAt).toBe(triggers[0]!.next[0]);
  expect(triggers[0]!.next[0] > at(86_400).toISOString()).toBe(true);

  const faulty = [{ cron: "61 * * * *" }, { cron: "0 0 0 1 1 ? 2020" }, { name: "fine", every: "1h" }];
  const { issues, triggers: partly } = await s.jobs.preview(job({ name: "new", retry: 3, triggers: faulty }));
  expect(issues.map(({ path }) => path.join("."))).toEqual(["retry", "triggers.0.cron", "triggers.1"]);
  expect(issues[0].message).toContain('write { "maxAttempts": 3 }');
  expect(partly).toMatchObject([null, null, { dueAtOnce: true }]);
});
