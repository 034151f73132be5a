/**
 * The operations that scenarios are made of. Each makes sense whatever came before it, so that any can be left out
 * when a failure is shrunk. Everything shrinks toward its first choice.
 */
import fc from "fast-check";
import type { Call, JobDefinition, Limit, OneOff, Retention, TriggerDefinition } from "./reference/terms.js";

export const JOBS = ["a", "b", "c", "d"];
export const TASKS = ["work", "other-work"];

/** A trigger without its name. Times in it count from the last whole ten seconds before it is put. */
export type TriggerChoice = Omit<TriggerDefinition, "name">;

export type Request =
  | {
      do: "put";
      job: string;
      overlap: JobDefinition["overlap"];
      work: JobDefinition["work"];
      triggers: TriggerChoice[];
    }
  | { do: "edit"; job: string; change: Partial<Pick<JobDefinition, "overlap" | "work" | "description" | "spelling">> }
  | { do: "reschedule"; job: string; index: number; trigger: TriggerChoice }
  | { do: "rename"; job: string; index: number }
  | { do: "delete" | "run"; job: string }
  | { do: "pause"; job: string; scope: "trigger" | "job" | "group" | "cluster" }
  | { do: "resume" | "cancel" | "retry" | "cancelBackfill"; pick: number }
  | { do: "schedule"; oneOff: Omit<OneOff, "label"> }
  | { do: "cancelByKey" | "getByKey"; group: string; key: string }
  | ({ do: "override" } & Omit<Extract<Call, { call: "override" }>, "call">)
  | { do: "backfill"; job: string; ago: number; length: number; all: boolean; force: boolean };

export type Operation =
  | Request
  | { do: "transaction"; within: Request[]; end: "COMMIT" | "ROLLBACK"; next: Request }
  | { do: "advance" | "jump"; by: number }
  | { do: "approach"; before: number }
  | { do: "restart"; downFor: number; retention?: Retention };

const one = fc.constantFrom;
const inSeconds = (...choices: number[]) => one(...choices.map((choice) => choice * 1000));
const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof({ withCrossShrink: true }, ...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
/** An object whose keys in `optional` may be left out. */
const record = (required: object, optional: object = {}): fc.Arbitrary<any> =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) as never[], noNullPrototype: true });
const operation = (name: Operation["do"], fields: object, optional?: object) =>
  record({ do: one(name), ...fields }, optional);
const sometimes = <T>(arbitrary: fc.Arbitrary<T>) => weighted<T | undefined>([3, one(undefined)], [1, arbitrary]);

const job = one(...JOBS);
const group = one("default", "other");
const key = one("k", "l");
const pick = fc.nat(5);
const index = one(0, 1);
const priority = one(5, 5, 9, 1);
const overlap = one("wait", "skip", "replace", "allow");

const db = (amount: number): Limit => ({ name: "db", amount });
const api: Limit = { name: "api", amount: 2, per: 10_000 };
const eachTenant: Limit = { amount: 1, by: "tenant" };
const limits = one<Limit[]>(
  [db(1)],
  [db(2)],
  [api],
  [eachTenant],
  [{ amount: 1, per: 15_000, by: "tenant" }],
  [eachTenant, db(2), api],
  [],
);

// Round lengths make ends fall on instants. None is so short that an executor would ask for a queue, or equals a timeout.
const work = record({
  takes: inSeconds(1, 0.7, 3, 10, 14, 25, 70),
  fails: one(0, 0, 0, 1, 2, 9),
  maxAttempts: one(1, 1, 2, 3),
  timeout: sometimes(inSeconds(5, 20)),
  recover: sometimes(fc.boolean()),
  children: sometimes(one([0], [0, 0], [0, 1], [2, 0])),
  sleeps: sometimes(inSeconds(4, 10, 45)),
  limits: weighted<Limit[] | undefined>([3, one(undefined)], [2, limits]),
  tenant: one("x", "y"),
});

const upstreams = weighted([2, job.map((name) => [name])], [1, fc.subarray(JOBS, { minLength: 2, maxLength: 2 })]);

const schedule = weighted(
  [5, record({ kind: one("cron"), period: inSeconds(30, 10, 20, 60) })],
  [1, record({ kind: one("every"), period: inSeconds(20, 15) }, { repeat: one(0, 2) })],
  [1, record({ kind: one("every"), period: inSeconds(20, 15), startAt: inSeconds(10, 0, -30) })],
  [2, record({ kind: one("at"), time: inSeconds(10, 30, 0, -100) })],
  [1, record({ kind: one("delay"), period: inSeconds(9, 20) })],
  [5, record({ kind: one("dependsOn"), jobs: upstreams, on: one("success", "success", "any", "failure") })],
);

const trigger = record({
  schedule,
  misfire: one("once", "once", "skip", "all"),
  threshold: inSeconds(60, 8),
  priority,
});
const triggers = weighted<unknown[]>([1, one([])], [7, fc.tuple(trigger)], [2, fc.tuple(trigger, trigger)]);
const oneOff = record(
  { task: one("work", ...TASKS), group, in: inSeconds(0, 5, 10, 40), priority, work },
  { key, replaces: one(true) },
);

const put = operation("put", { job, overlap, work, triggers });
const cosmetic = weighted<object>(
  [1, record({ description: one("this", "that") })],
  [2, record({ spelling: one(1, 2, 3, 0) })],
);
// As by default, failures outlast other runs.
const retention = record({ maxAge: inSeconds(10, 40), failureMaxAge: inSeconds(86_400) });

/** Undefined lifts the override. */
const overriding = one(undefined, undefined, 0, 1, 3);

const scheduleOneOff = operation("schedule", { oneOff });
const cancelByKey = operation("cancelByKey", { group, key });
const remove = operation("delete", { job });

/** All of its calls are about one job and one key, so that their order matters. */
const write = weighted<any>([3, put], [3, scheduleOneOff], [2, cancelByKey], [1, remove]);
const transaction = fc
  .tuple(job, group, key, one("COMMIT", "COMMIT", "ROLLBACK"), fc.array(write, { minLength: 2, maxLength: 4 }))
  .map(([job, group, key, end, writes]): Operation => {
    const aimed = writes.map((each) => {
      if (each.oneOff) return { ...each, oneOff: { ...each.oneOff, group, key } };
      return each.job ? { ...each, job } : { ...each, group, key };
    });
    return { do: "transaction", within: aimed.slice(0, -1), end, next: aimed.at(-1) };
  });

export const operations: fc.Arbitrary<Operation> = weighted(
  [20, operation("advance", { by: inSeconds(1, 0.5, 2, 5, 10, 10, 20, 30) })],
  [9, put],
  [6, operation("edit", { job, change: cosmetic })],
  [4, operation("edit", { job, change: weighted<object>([1, record({ overlap })], [1, record({ work })]) })],
  [5, operation("reschedule", { job, index, trigger })],
  [3, operation("rename", { job, index })],
  [3, remove],
  [5, operation("pause", { job, scope: one("job", "job", "trigger", "group", "cluster") })],
  [8, operation("resume", { pick })],
  [5, operation("run", { job })],
  [9, scheduleOneOff],
  [3, cancelByKey],
  [1, operation("getByKey", { group, key })],
  [1, operation("override", { name: one("db"), kind: one("concurrency"), amount: overriding })],
  [1, operation("override", { name: one("api"), kind: one("rate"), amount: overriding })],
  [3, transaction],
  [4, operation("cancel", { pick })],
  [5, operation("retry", { pick })],
  [
    3,
    operation("backfill", {
      job,
      ago: inSeconds(0, 20, 60),
      length: inSeconds(20, 45),
      all: fc.boolean(),
      force: fc.boolean(),
    }),
  ],
  [1, operation("cancelBackfill", { pick })],
  [4, operation("approach", { before: one(1, 2, 3, 4, 0) })],
  [2, operation("jump", { by: inSeconds(5, 25, 70, 130) })],
  [1, operation("restart", { downFor: inSeconds(0, 5, 25, 100) })],
  [1, operation("restart", { downFor: inSeconds(0, 25, 100), retention })],
);

/** The concurrency of the scenario's one pool. The small ones are often full. */
export const slots = one(8, 1, 2, 3);
