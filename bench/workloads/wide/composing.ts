/** Keys, limits, waiting and steps. */
import { equal } from "node:assert/strict";
import { isSettled } from "../../harness/carillon.js";
import { now, timed, until } from "../../harness/time.js";
import { scheduleLater, singly } from "./calls.js";
import { type Case, type Scene, times } from "./case.js";
import { finish } from "./firing.js";

const debounce = ({ group }: Scene, i: number) =>
  ({ group, key: `key-${i}`, in: "2h", data: { i }, onDuplicate: "replace" }) as const;

/** Runs that are due, and that no executor takes, over a tenth as many keys. */
async function queueBehindLimit({ api, size, group }: Scene): Promise<void> {
  const limits = [{ name: group, concurrency: 1, by: "tenant" }];
  await api.runs.schedule(
    "absent",
    times(size, (i) => ({ group, limits, data: { tenant: i % Math.ceil(size / 10) } })),
  );
}

function limited(name: string, share: number, run: (index: number) => object): Case {
  return {
    name: `run one-offs ${name}`,
    share,
    async firing(scene) {
      const { api, size, group } = scene;
      const start = now();
      await api.runs.schedule(
        "plain",
        times(size, (i) => ({ group, ...run(i) })),
      );
      return finish(scene, start, size);
    },
  };
}

async function runToEnd({ api, size, group }: Scene, task: string): Promise<string> {
  const { id, result } = await api.runs.wait(await api.runs.schedule(task, { group, key: task, data: size }));
  equal(result, size);
  return id;
}

const steps = (name: string, task: string, share: number): Case => ({
  name,
  share,
  firing: (scene) => timed(() => runToEnd(scene, task)),
});

export const COMPOSING_CASES: Case[] = [
  {
    name: "replace runs by key",
    share: 0.2,
    prepare: (scene) => scheduleLater(scene, true),
    call: (scene) =>
      scene.api.runs.schedule(
        "idle",
        times(scene.size, (i) => debounce(scene, i)),
      ),
  },
  ...singly("replace ten keys", (scene, i) => scene.api.runs.schedule("idle", debounce(scene, i % 10))),
  {
    name: "get and cancel by key among many",
    share: 0.2,
    flat: true,
    prepare: (scene) => scheduleLater(scene, true),
    async call({ api, group }) {
      for (let i = 0; i < 20; i++) {
        equal((await api.runs.getByKey(`key-${i}`, { group }))?.state, "pending");
        await api.runs.cancelByKey(`key-${i}`, { group });
      }
    },
    command: ({ group }) => ["runs", "get-by-key", "key-1", "--group", group],
  },
  {
    name: "list and override limits with a backlog",
    share: 0.2,
    prepare: queueBehindLimit,
    async call({ api, group }) {
      await api.limits.override(group, { concurrency: 2 });
      equal((await api.limits.list()).items.find(({ name }) => name === group)?.concurrency, 2);
    },
    command: () => ["limits", "list"],
  },
  limited("under one limit of 10", 0.05, () => ({ limits: [{ concurrency: 10 }] })),
  limited("under one high rate", 0.2, () => ({ limits: [{ rate: 1_000_000, per: "1s" }] })),
  limited("with a limit and a key each", 0.2, (i) => ({ limits: [{ concurrency: 1, by: "i" }], data: { i } })),
  limited("of uneven tenants under two limits", 0.2, (i) => ({
    limits: [
      { concurrency: 50, by: "tenant" },
      { name: "api", concurrency: 500 },
    ],
    data: { tenant: Math.floor(Math.sqrt(i)) % (1 + (i % 97)) },
  })),
  {
    name: "wait for many runs at once",
    share: 0.02,
    executors: 1,
    async call({ api, size, group }) {
      const runs = await api.runs.schedule(
        "idle",
        times(size, () => ({ group })),
      );
      await Promise.all(runs.map((run) => api.runs.wait(run)));
    },
  },
  {
    name: "schedule and wait, one after another",
    share: 0.002,
    executors: 1,
    async call({ api, size, group }) {
      for (let i = 0; i < size; i++) await api.runs.wait(await api.runs.schedule("idle", { group }));
    },
  },
  steps("steps in one run", "stepping", 0.01),
  steps("sleeps in one run", "sleeping", 0.002),
  steps("calls in one run", "calling", 0.002),
  steps("children in one call", "fanning", 0.2),
  {
    name: "runs with three steps each",
    share: 0.05,
    async firing({ api, size, group }) {
      const start = now();
      await api.runs.schedule(
        "stepping",
        times(size, () => ({ group, data: 3 })),
      );
      await until("the results to be recorded", () => isSettled(api));
      const took = now() - start;
      equal((await api.runs.list({ group, state: "failed", limit: 1 })).items[0], undefined);
      return took;
    },
  },
  {
    name: "show a run among its children",
    share: 0.2,
    flat: true,
    executors: 1,
    prepare: (scene) => runToEnd(scene, "fanning"),
    async call({ api, group }) {
      const { id } = (await api.runs.getByKey("fanning", { group }))!;
      await api.runs.steps(id);
      await api.runs.children(id, { step: "all" });
    },
    command: ({ group }) => ["runs", "get-by-key", "fanning", "--group", group],
  },
];
