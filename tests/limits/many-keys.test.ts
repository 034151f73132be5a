/** With more keys than a node keeps lanes open for, every run still starts as soon as its limits allow. */
import { expect, it, onTestFinished } from "vitest";
import { type Limit, task } from "../../src/index.js";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { MOST_OPEN } from "../../src/scheduler/firing/cache/lane-rotation.js";
import { secondsOf, startKit } from "../scheduler/kit.js";
import { describeEachStore, freshUrl } from "../support/stores.js";

const USERS = MOST_OPEN + 1000;
const EACH_USER: Limit = { concurrency: 1, by: "user" };

const forUsers = (data: object = {}, more: object = {}, count = USERS) =>
  Array.from({ length: count }, (_, user) => ({ data: { user, ...data }, ...more }));

async function start(store: string, limits: Limit[], options = {}) {
  const starts: any[] = [];
  const send = task<any>("send", { limits }, async ({ data, signal }) => {
    starts.push({ ...data, at: secondsOf(kit.s.now()) });
    if (data.takes) await kit.s.sleep(data.takes, signal);
  });
  const kit = await startKit(store, { tasks: [send], concurrency: 1000, ...options });
  /** How many runs have started at each second. */
  const counts = () => {
    const all: Record<number, number> = {};
    for (const { at } of starts) all[at] = (all[at] ?? 0) + 1;
    return all;
  };
  return { ...kit, starts, counts };
}

describeEachStore("more keys than stay open", (store) => {
  it("wait in the store, are counted as a backlog, and each start once, in their keys' order", async () => {
    const url = await store.freshUrl();
    const started: string[] = [];
    const send = task<any>("send", ({ data }) => void started.push(`${data.user} ${data.n}`));
    const logger = createLogger({ level: "silent" });
    const { scheduler: s, node } = await launch({ store: url, tasks: [send], concurrency: 1000, logger });
    onTestFinished(() => s.stop());
    const limits = [EACH_USER];
    await s.runs.schedule("send", forUsers({}, { limits, executor: "away" }));
    await s.groups.pause("held");
    for (const n of [1, 2]) await s.runs.schedule("send", forUsers({ n }, { limits, group: "held" }));
    await node.engine.idle();
    expect(node.engine.countOpenRuns()).toBeLessThanOrEqual(3 * MOST_OPEN);
    expect(node.engine.backlog.pools).toMatchObject([{ pool: "away", counted: USERS }]);

    await s.groups.resume("held");
    await expect.poll(() => started.length, { timeout: 80_000 }).toBe(2 * USERS);
    const places = new Map(started.map((run, place) => [run, place]));
    expect(forUsers().filter(({ data: { user } }) => !(places.get(`${user} 1`)! < places.get(`${user} 2`)!))).toEqual(
      [],
    );
  });
});

it("starts each key when its own rate allows, and a new key at once, also after a restart", async () => {
  const limits = [{ name: "digest", rate: 1, per: "1h", by: "user" }];
  const first = await start(await freshUrl("sqlite"), limits);
  await first.s.runs.schedule("send", [...forUsers(), ...forUsers(), ...forUsers()]);
  await first.s.advance("1m");
  await first.s.runs.schedule("send", { data: { user: "new" } });
  await first.s.advance("1m");
  expect(first.counts()).toEqual({ 0: USERS, 60: 1 });
  await first.s.stop();

  const { s, counts } = await start(first.url, limits, { now: first.s.now() });
  await s.advance("59m");
  expect(counts()).toEqual({ 3600: USERS });
  await s.limits.override("digest", { rate: 2 });
  await s.settle();
  expect(counts()).toEqual({ 3600: USERS, 3660: USERS });
});

it("lets a tenant pass another whose users would take every place, and then starts all of those", async () => {
  const { s, starts, counts } = await start("memory:", [EACH_USER, { concurrency: 500, by: "tenant" }]);
  await s.runs.schedule("send", forUsers({ tenant: "large", takes: "1m" }, {}, 2 * USERS));
  await s.advance("1s");
  await s.runs.schedule("send", { data: { user: "only", tenant: "small" } });
  await s.settle();
  expect(starts.at(-1)).toMatchObject({ tenant: "small", at: 1 });
  await s.advance("1h");
  const minutes = Array.from({ length: (2 * USERS) / 500 }, (_, minute) => [60 * minute, 500]);
  expect(counts()).toEqual({ ...Object.fromEntries(minutes), 1: 1 });
});

it("gives the places of runs that are not due to those that are, and starts both on time", async () => {
  const { s, counts } = await start("memory:", [EACH_USER]);
  const [cancelled] = await s.runs.schedule("send", forUsers({}, { in: "20s" }));
  await s.advance("1s");
  await s.runs.schedule("send", [{ data: { user: "now" } }, { data: { user: USERS - 1 }, in: "5s" }]);
  await s.advance("9s");
  await s.runs.cancel(cancelled!);
  await s.advance("1m");
  expect(counts()).toEqual({ 1: 1, 6: 1, 20: USERS - 1 });
});

it("gives every key a turn before a key with a long backlog has had all of its own", async () => {
  const { s, starts } = await start("memory:", [EACH_USER, { name: "api", rate: MOST_OPEN, per: "1m" }]);
  await s.runs.schedule("send", Array.from({ length: 10 }, () => forUsers({}, {}, MOST_OPEN)).flat());
  await s.advance("1s");
  await s.runs.schedule("send", { data: { user: "late" } });
  await s.advance("7m");
  expect(starts.filter(({ user }) => user === "late")).toHaveLength(1);
});
