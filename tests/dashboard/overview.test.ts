import { expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/index.js";
import { SystemClock } from "../../src/runtime/clock.js";
import { createLogger } from "../../src/runtime/logger.js";
import { launch } from "../../src/node/start.js";
import { at, historyOf, secondsOf, startKit } from "../scheduler/kit.js";
import { scriptedExecutor } from "../scheduler/scripted-executor.js";
import { describeEachStore } from "../support/stores.js";

const job = (name: string, more: object = {}) => ({ name, task: "work", data: {}, ...more });
const failing = { data: { fails: 9 } };

it("lists a failing job before those that recovered, and behind any number of newer failures", async () => {
  const { s } = await startKit("memory:");
  const others = Array.from({ length: 25 }, (_, i) =>
    job(`other-${i}`, { triggers: [{ at: at(20) }, { name: "again", at: at(40) }] }),
  );
  await s.jobs.put([
    job("quiet", { ...failing, triggers: [{ at: at(10) }] }),
    ...others.map((each) => ({ ...each, ...failing })),
  ]);
  await s.advance("30s");
  await expect.poll(() => s.stats.attention()).toMatchObject({ unlisted: 6, failing: { length: 20 } });

  await s.jobs.put(others);
  await s.advance("30s");
  const stillFailing = async (minutes = 60) =>
    (await s.stats.attention({ minutes })).failing.flatMap(({ latest, recovered }) => (recovered ? [] : latest.job));
  await expect.poll(stillFailing).toEqual(["quiet"]);
  expect(await s.stats.attention()).toMatchObject({ unlisted: 0, moreFailing: true, failing: { length: 21 } });

  await s.runs.schedule("work", Array(1000).fill(failing));
  await s.advance("5m");
  expect(await stillFailing()).toEqual([null, "quiet"]);
  // These failures are now too old to be read from history, and their alert follows them by a moment.
  await expect.poll(() => stillFailing(1)).toEqual([null, "quiet"]);
});

it("takes a run's length from its executor, however long the messages waited", async () => {
  let ahead = 0;
  const real = new SystemClock();
  const clock = { now: () => real.now() + ahead, after: real.after.bind(real) };
  const logger = createLogger({ level: "silent" });
  const { scheduler: s, node } = await launch({ store: "memory:", logger }, { clock });
  onTestFinished(() => s.stop());
  const executor = scriptedExecutor(node, { window: 2 });
  const runs = await s.runs.schedule("remote", [{}, {}]);
  await expect.poll(() => executor.dispatches).toHaveLength(2);
  const [heard, unheard] = runs.map(({ id }) => executor.dispatches.find((each) => each.id === id));
  executor.update(heard, {});
  await expect.poll(async () => (await s.runs.get(heard))!.startedAt).not.toBeNull();
  const { startedAt } = (await s.runs.get(heard))!;

  ahead = 79_000;
  executor.update(unheard, { ranFor: 100 });
  for (const dispatch of [heard, unheard]) executor.report(dispatch, { ranFor: 10_000 });
  const ended = await Promise.all(runs.map((run) => s.runs.wait(run)));
  expect(ended.map((run) => Date.parse(run.finishedAt!) - Date.parse(run.startedAt!))).toEqual([10_000, 10_000]);
  expect(ended[0]!.startedAt).toBe(startedAt);
});

describeEachStore("the overview and the lists", (store) => {
  it("tells of a job that is being retried, between its attempts and during them", async () => {
    const { s } = await startKit(store);
    const retry = { maxAttempts: 2, backoff: "10s" };
    await s.jobs.put(job("flaky", { data: { fails: 1, takes: "1m" }, retry, triggers: [{ at: at(1) }] }));
    const seen = [];
    for (const step of ["30s", "32s", "30s", "2m"]) {
      await s.advance(step);
      const { retrying, failing: failed } = await s.stats.attention();
      seen.push([...retrying, ...failed.map(({ latest }) => latest)].map((run) => `${run.job} ${run.state}`).join());
    }
    expect(seen).toEqual(["", "flaky pending", "flaky running", ""]);
    expect(await s.cluster.losses()).toEqual([]);
  });

  it("tells of each task whose one-off work is being retried, once", async () => {
    const { s } = await startKit(store);
    const flaky = { data: { fails: 1, takes: "1m" }, retry: { maxAttempts: 2, backoff: "10s" } };
    await s.runs.schedule("work", [
      ...["mail", "mail", "shop"].map((group) => ({ ...flaky, group })),
      { group: "later", at: at(9000) },
    ]);
    const seen = [];
    for (const step of ["30s", "31s", "30s", "2m"]) {
      await s.advance(step);
      const { retrying } = await s.stats.attention();
      seen.push(retrying.map((run) => `${run.group} ${run.state}`).sort());
    }
    expect(seen).toEqual([[], ["mail pending", "shop pending"], ["mail running", "shop running"], []]);
  });

  it("finds jobs and runs by the names that lists show", async () => {
    const { s } = await startKit(store, { listen: "127.0.0.1:0" });
    const keys = [
      ["billing", "settle"],
      ["billing", "a/b"],
      ["billing/a", "b"],
      ["default", "x/y"],
      ["x", "y"],
    ] as const;
    const jobs = keys.map(([group, name]) => job(name, { group, triggers: [{ at: at(1) }] }));
    await s.jobs.put(jobs);
    await s.runs.schedule("work", { group: "mail" });
    await s.advance("2s");

    const search = async (text: string) => (await s.jobs.list({ search: text })).items.map((each) => each.name);
    expect([await search("billing/settle"), await search("ING/set"), await search("x/settle")]).toEqual([
      ["settle"],
      ["settle"],
      [],
    ]);
    const runs = async (filter: object, api: Pick<typeof s, "runs"> = s) =>
      (await api.runs.list(filter)).items.map((run) => `${run.group} ${run.job}`);
    expect(await runs({ job: "billing/settle" })).toEqual(["billing settle"]);
    expect(await runs({ job: "billing/settle", group: "billing" })).toEqual(["billing settle"]);
    expect(await runs({ job: "billing/settle", group: "x" })).toEqual([]);
    expect(await runs({ job: "x/y" })).toEqual(["default x/y"]);
    expect(await runs({ task: "mail/work" })).toEqual(["mail null"]);
    await expect(runs({ job: "billing/a/b" })).rejects.toThrow("give the group too");

    const { secret } = await s.tokens.create({ name: "t", role: "viewer", groups: ["billing"] });
    const limited = connect({ url: s.url!, token: secret });
    expect(await runs({ job: "billing/a/b" }, limited)).toEqual(["billing a/b"]);
    await expect(runs({ job: "x/y" }, limited)).rejects.toMatchObject({ code: "forbidden" });
  });

  it("bounds the same time with a job and without, and acts in bulk on just what it foresaw", async () => {
    const { s } = await startKit(store);
    const data = { fails: 1, takes: "200s" };
    await s.jobs.put(job("j", { data, triggers: [{ cron: "*/5 * * * *" }] }));
    await s.advance("1000s");
    const later = await s.runs.schedule("work", { at: at(9000) });
    await s.runs.cancel(later);
    await s.settle();
    const instants = async (filter: object) =>
      (await s.runs.list(filter)).items.map((run) => secondsOf(run.scheduledAt));
    for (const whose of [{ job: "j" }, {}]) {
      const range = { ...whose, from: at(450), to: at(950) };
      expect(await instants({ ...range, by: "scheduled" })).toEqual([900, 600]);
      expect(await instants({ ...range, by: "finished" })).toEqual([600, 300]);
    }
    expect(await instants({ from: at(8000), by: "scheduled" })).toEqual([9000]);
    await s.runs.retry(later.id);
    await s.settle();
    expect(await instants({ from: at(8000), by: "scheduled", state: "succeeded" })).toEqual([9000]);
    expect(await instants({ job: "j", from: "2027-03-01", to: "2027-03-01" })).toEqual([900, 600, 300]);

    const { changed: ids } = await s.runs.retryMany({ filter: { job: "j" }, dryRun: true });
    expect((await s.runs.cancelMany({ filter: { job: "j" }, dryRun: true })).changed).toHaveLength(1);
    expect((await historyOf(s, "j")).map((run) => run.state)).toEqual(["failed", "failed", "running"]);
    await s.jobs.pause("j");
    await s.runs.retry(ids[0]!);
    await s.advance("10m");
    expect((await s.runs.retryMany({ ids, state: ["failed"] })).changed).toEqual([ids[1]]);
    await s.jobs.delete("j");
    expect((await s.runs.retryMany({ filter: { job: "j" }, dryRun: true })).changed).toEqual([]);
  });
});
