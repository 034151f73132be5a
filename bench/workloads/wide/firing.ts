/** Work that the scheduler does by itself, timed from when it is due until its last result is recorded. */
import { equal } from "node:assert/strict";
import type { JobInput, RunState } from "carillon";
import { isSettled, putMany } from "../../harness/carillon.js";
import { now, sleep, sleepUntil, timed, until } from "../../harness/time.js";
import { cronsDueAt } from "../../harness/varied.js";
import { type Case, type Scene, times } from "./case.js";

const HOUR = 3_600_000;
const iso = (time: number): string => new Date(time).toISOString();
const hourly = (start: number): Partial<JobInput> => ({ triggers: [{ every: "1h", startAt: iso(start) }] });

export async function finish(
  { api, log, group }: Scene,
  since: number,
  runs: number,
  state = "succeeded",
): Promise<number> {
  await sleepUntil(since);
  await until(`${runs} runs to start`, () => log.unread >= runs);
  await until("the results to be recorded", () => isSettled(api));
  const took = now() - since;
  await sleep(100);
  equal(log.unread, runs, `${log.unread} runs started, not ${runs}`);
  log.read(() => {});
  const wrong = (["succeeded", "failed", "lost", "cancelled"] satisfies RunState[]).filter((each) => each !== state);
  equal((await api.runs.list({ group, state: wrong, limit: 1 })).items[0], undefined);
  return took;
}

interface Burst {
  job?: Partial<JobInput>;
  when?: (start: number) => (index: number) => Partial<JobInput>;
  executors?: number;
  runsEach?: number;
  state?: RunState;
}

/** Jobs that are all due at one instant. */
function burst(
  name: string,
  { job, when = (start) => () => hourly(start), executors, runsEach = 1, state }: Burst,
): Case {
  return {
    name,
    share: 0.2,
    executors,
    async firing(scene) {
      const { api, size, group } = scene;
      const put = (schedule: (index: number) => Partial<JobInput>): Promise<void> =>
        putMany(api, size, (i) => ({ group, name: `job-${i}`, task: "plain", ...job, ...schedule(i) }));
      // A first put, for a distant time, tells how long a lead the real one needs.
      const lead = 1000 + 2.5 * (await timed(() => put(() => hourly(now() + HOUR))));
      const start = Math.ceil((now() + lead) / 1000) * 1000;
      await put(when(start));
      if (now() > start) throw new Error("the jobs were put too late; the machine is too busy");
      return finish(scene, start, size * runsEach, state);
    },
  };
}

/** Triggers that owe a day's instants when the node starts to fire. */
function dayDown(misfire: "once" | "all", every: string, share: number, runsEach: number): Case {
  return {
    name: `catch up after a day down, misfire ${misfire}`,
    share,
    async firing(scene) {
      const { api, size, group } = scene;
      const { id } = (await api.nodes.list())[0]!;
      await api.nodes.standby(id);
      await until("standby", async () => (await api.nodes.list())[0]!.state === "standby");
      // The next instant is a quarter of an hour off, so none falls due while the case runs.
      const from = iso(now() - 23.75 * HOUR);
      await putMany(api, size, (i) => ({
        group,
        name: `job-${i}`,
        task: "plain",
        triggers: [{ name: "main", every, startAt: from, misfire }],
        initial: { triggers: { main: { from } } },
      }));
      const start = now();
      await api.nodes.activate(id);
      return finish(scene, start, size * runsEach);
    },
  };
}

export const FIRING_CASES: Case[] = [
  burst("fire with the default executor", {}),
  burst("fire varied crons and zones", {
    when(start) {
      const cronOf = cronsDueAt(start);
      return (index) => ({ triggers: [cronOf(index)] });
    },
  }),
  burst("fire with 4 KB of data", { job: { data: { rows: times(128, (i) => `account ${i}`.padEnd(29, ".")) } } }),
  burst("fire tasks that log", { job: { task: "logging" } }),
  burst("fire tasks that fail", { job: { task: "failing" }, state: "failed" }),
  burst("fire tasks that retry twice", { job: { task: "flaky", retry: { maxAttempts: 3, backoff: "1ms" } } }),
  burst("fire a broadcast to 3 executors", { job: { route: "broadcast" }, executors: 3, runsEach: 3 }),
  dayDown("once", "30m", 0.2, 1),
  dayDown("all", "1h", 0.01, 24),
  {
    name: "schedule and run one-offs",
    share: 0.2,
    async firing(scene) {
      const { api, size, group } = scene;
      const runs = times(size, (account) => ({ group, data: { account } }));
      const start = now();
      await api.runs.schedule("plain", runs);
      return finish(scene, start, size);
    },
  },
];
