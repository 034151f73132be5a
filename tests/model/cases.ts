/** Short scenarios in which promises are easily broken, and which a few random ones would seldom reach. */
import type { Operation, Request, TriggerChoice } from "./operations.js";
import type { JobDefinition, Schedule, Work } from "./reference/terms.js";

const work = (takes: number, rest: Partial<Work> = {}): Work => ({ takes, fails: 0, maxAttempts: 1, ...rest });
const cron = (period: number): Schedule => ({ kind: "cron", period });
const trigger = (schedule: Schedule, misfire: TriggerChoice["misfire"] = "once"): TriggerChoice => ({
  schedule,
  misfire,
  threshold: 8000,
  priority: 5,
});
const put = (
  job: string,
  triggers: TriggerChoice[],
  does = work(1000),
  overlap: JobDefinition["overlap"] = "wait",
): Request => ({ do: "put", job, overlap, work: does, triggers });
const oneOff = (rest: object): Request => ({
  do: "schedule",
  oneOff: { task: "work", group: "default", in: 0, priority: 5, work: work(1000), ...rest },
});
const advance = (by: number): Operation => ({ do: "advance", by });
const retry: Operation = { do: "retry", pick: 0 };
const once = trigger({ kind: "at", time: 10_000 });
const failsOnce = work(1000, { fails: 1 });
const db = { name: "db", amount: 1 };
const prune: Operation = { do: "restart", downFor: 25_000, retention: { maxAge: 10_000, failureMaxAge: 86_400_000 } };

/** Each is played on a pool with room for one task. */
export const CASES: Record<string, Operation[]> = {
  "a parent waits through a restart, and is retried after its child": [
    oneOff({ work: work(1000, { children: [2, 0], sleeps: 10_000 }) }),
    advance(2000),
    { do: "restart", downFor: 5000 },
    advance(20_000),
    retry,
    advance(500),
    retry,
    advance(30_000),
  ],
  "a parent is cancelled while one child runs and another waits": [
    oneOff({ key: "k", work: work(1000, { children: [0, 0] }) }),
    advance(1500),
    { do: "cancelByKey", group: "default", key: "k" },
    advance(5000),
  ],
  "a spent `at` is respelled": [
    put("a", [once]),
    advance(15_000),
    { do: "edit", job: "a", change: { spelling: 1 } },
    advance(5000),
  ],
  "a schedule is changed just before an instant": [
    put("a", [trigger(cron(20_000))]),
    { do: "approach", before: 2 },
    put("a", [trigger(cron(10_000))]),
    advance(5000),
  ],
  "a step is retried after retention has deleted the runs around it": [
    put("a", [once], failsOnce),
    put("b", [once]),
    put("c", [trigger({ kind: "dependsOn", jobs: ["a"], on: "any" })]),
    put("d", [trigger({ kind: "dependsOn", jobs: ["a", "b"], on: "success" })]),
    advance(15_000),
    prune,
    retry,
    advance(5000),
  ],
  "a fire waits for room through an edit and a restart": [
    oneOff({ work: work(70_000) }),
    put("a", [trigger({ kind: "at", time: 10_000 }, "skip")]),
    advance(30_000),
    { do: "edit", job: "a", change: { description: "this" } },
    { do: "restart", downFor: 5000 },
  ],
  "runs are retried by hand under `skip`": [
    put("a", [trigger(cron(10_000))], failsOnce, "skip"),
    advance(25_000),
    retry,
    retry,
    advance(3000),
  ],
  "a fire comes due while runs are retried by hand under `replace`": [
    put("a", [trigger(cron(10_000))], failsOnce, "replace"),
    advance(29_500),
    retry,
    retry,
    advance(5000),
  ],
  "an edit's misfire has a dependent": [
    put("a", [trigger(cron(10_000))]),
    put("b", [trigger({ kind: "dependsOn", jobs: ["a"], on: "any" })]),
    { do: "pause", job: "a", scope: "job" },
    advance(15_000),
    put("a", [trigger(cron(30_000))]),
  ],
  "runs under a shared limit are replaced, overridden and restarted": [
    oneOff({ work: work(3000, { limits: [db], recover: true }) }),
    oneOff({ key: "k", work: work(1000, { limits: [db] }) }),
    put("a", [trigger(cron(10_000), "skip")], work(1000, { limits: [db] })),
    oneOff({ key: "k", replaces: true, in: 1000, work: work(700, { limits: [db] }) }),
    { do: "override", name: "db", kind: "concurrency", amount: 0 },
    advance(25_000),
    { do: "restart", downFor: 5000 },
    { do: "override", name: "db", kind: "concurrency", amount: undefined },
    advance(500),
    oneOff({ key: "k", replaces: true }),
    advance(10_000),
  ],
  "fires wait for a limit under `skip`, through a restart between the attempts of another": [
    { do: "override", name: "db", kind: "concurrency", amount: 0 },
    put("a", [trigger(cron(10_000))], work(1000, { limits: [db], fails: 1, maxAttempts: 2 }), "skip"),
    advance(35_000),
    { do: "override", name: "db", kind: "concurrency", amount: undefined },
    advance(1500),
    { do: "restart", downFor: 0 },
    advance(20_000),
  ],
  "a fire is skipped for a run whose next start a rate has refused": [
    put("a", [trigger(cron(10_000))], work(1000, { sleeps: 14_000, limits: [{ amount: 1, per: 30_000 }] }), "skip"),
    { do: "pause", job: "a", scope: "job" },
    { do: "run", job: "a" },
    advance(18_000),
    { do: "resume", pick: 0 },
    advance(1000),
  ],
  "two tasks want one key": [oneOff({ key: "k" }), oneOff({ key: "k", task: "other-work" })],
  "a run is retried after retention has deleted its key": [
    oneOff({ key: "k", work: failsOnce }),
    advance(2000),
    prune,
    advance(2000),
    retry,
    oneOff({ key: "k" }),
    advance(5000),
  ],
  "a run is replaced as it begins to sleep, and is retried by hand": [
    put(
      "a",
      [{ ...trigger({ kind: "every", period: 20_000, startAt: 10_000 }), threshold: 60_000 }],
      work(1000, { limits: [db] }),
      "allow",
    ),
    { do: "jump", by: 70_000 },
    put("a", [], work(1000, { limits: [db], sleeps: 4000 }), "replace"),
    advance(10_000),
    advance(1000),
    retry,
    advance(1000),
  ],
  "a cancel follows a transaction": [
    {
      do: "transaction",
      within: [oneOff({ key: "k", in: 5000 })],
      end: "COMMIT",
      next: { do: "cancelByKey", group: "default", key: "k" },
    },
    advance(10_000),
  ],
  "a job is deleted and put again while it runs": [
    put("a", [], work(3000, { fails: 1, maxAttempts: 2 })),
    { do: "run", job: "a" },
    { do: "run", job: "a" },
    {
      do: "transaction",
      within: [{ do: "delete", job: "a" }],
      end: "COMMIT",
      next: put("a", [], work(1000, { maxAttempts: 2 })),
    },
    advance(10_000),
  ],
  "work of different priorities is due together": [
    ...[1, 9, 5].map((priority) => oneOff({ in: 5000, priority })),
    advance(10_000),
  ],
};
