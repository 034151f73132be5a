/** The mix of jobs. Durations are all in milliseconds, so that the checker can read them by itself. */
import type { JobInput, TriggerInput } from "../src/index.js";
import type { Behaviour } from "./history.js";

/** In the past, so it only sets the phase. */
const ANCHOR = Date.UTC(2020, 0, 1);
const ROUTES = ["round-robin", "random", "consistent-hash", "least-busy", "first"] as const;

export const EVEN_SECONDS = "0/2 * * * * ?";
/** The pool of the tasks that run inside nodes. */
export const INSIDE_POOL = "inside";
/** The task `limited` gives this name too. */
const SHARED = { name: "shared", concurrency: 5 };
const API = { name: "api", rate: 5, per: "2000ms" };
const RETRIED = { recover: true, retry: { maxAttempts: 2, backoff: "100ms" } };
/** By group. A burst is not recovered, so that all which a crash costs it stays in sight. */
export const ONE_OFF_POLICIES = {
  default: RETRIED,
  limited: RETRIED,
  metered: { ...RETRIED, limits: [API, { name: "tenants", concurrency: 2, by: "tenant" }] },
  burst: {},
};

type Fields = Omit<JobInput, "name" | "data"> & { data?: Behaviour };

/** A slow machine must not make fires late enough to misfire. The checker has its own limit on lateness. */
const patient = { name: "main", misfireThreshold: "1h" };

export function every(period: number, phase: number, more: TriggerInput = {}): TriggerInput {
  return { ...patient, every: `${period}ms`, startAt: new Date(ANCHOR + phase).toISOString(), ...more };
}

export const job = (name: string, fields: Fields): JobInput => ({ name, task: "act", ...fields });

export function several(count: number, name: string, fields: (i: number) => Fields): JobInput[] {
  return Array.from({ length: count }, (_, i) => job(`${name}-${i}`, fields(i)));
}

const all = { misfire: "all" } as const;

export const PAUSED = several(3, "paused", (i) => ({
  data: { takes: 50 },
  triggers: [every(2000, i * 600, { misfire: (["once", "skip", "all"] as const)[i] })],
}));

export const TICKS = several(10, "tick", (i) => ({
  overlap: "allow",
  route: ROUTES[i % 5],
  data: { takes: 60 },
  triggers: [every(1000, i * 100)],
}));

export const SAVERS = several(4, "saver", (i) => ({
  executor: i < 3 ? "default" : INSIDE_POOL,
  recover: i % 2 === 0,
  data: { saves: true, takes: 300, fails: 0.2 },
  triggers: [every(1000, i * 250 + 5)],
}));

/** Faults lock these jobs' rows, or have the database refuse them. */
export const HELD = several(2, "held", (i) => ({
  data: { saves: true, takes: 900 },
  triggers: [every(2000, i * 1000 + 15, { misfire: i === 0 ? "all" : "once" })],
}));

/** These are never edited, only put again. */
export const STEADY: JobInput[] = [
  ...TICKS,
  ...SAVERS,
  // A result that is unstored at a fault brings its job's state back. These are nearly always idle, so only the store has theirs.
  ...several(8, "quick-saver", (i) => ({ data: { saves: true, takes: 10 }, triggers: [every(1000, i * 125 + 35)] })),
  ...several(3, "inside", (i) => ({
    executor: INSIDE_POOL,
    recover: i > 0,
    data: { takes: 100 + i * 1400 },
    triggers: [every(1000 + i * 1500, i * 300 + 25)],
  })),
  ...several(3, "serial", (i) => ({
    data: { takes: 80 },
    triggers: ["one", "two"].map((name) => every(5000, i * 1500, { ...all, name })),
  })),
  ...several(2, "slow", (i) => ({ data: { takes: 2500 }, triggers: [every(1000, i * 500)] })),
  ...several(3, "recovered", (i) => ({
    recover: true,
    data: { takes: 3000 * (1 + (i >> 1)) },
    triggers: [every(4000, i * 1300)],
  })),
  job("cron", { triggers: [{ ...patient, cron: EVEN_SECONDS }] }),
  job("skips-overlap", { overlap: "skip", data: { takes: 1600 }, triggers: [every(1000, 10)] }),
  job("skips-backlog", { data: { takes: 100 }, triggers: [every(1000, 20, { misfire: "skip" })] }),
  job("replaced", { overlap: "replace", data: { takes: 3000, lingers: 200 }, triggers: [every(2000, 30)] }),
  job("retried", {
    retry: { maxAttempts: 3, backoff: "200ms" },
    data: { takes: 50, fails: 0.5 },
    triggers: [every(2000, 40)],
  }),
  job("times-out", {
    timeout: "500ms",
    retry: { maxAttempts: 2, backoff: "100ms" },
    recover: true,
    data: { takes: 700, lingers: 300 },
    triggers: [every(3000, 50)],
  }),
  job("broadcast", { route: "broadcast", data: { takes: 200 }, triggers: [every(2000, 60)] }),
  job("delayed", { data: { takes: 300 }, triggers: [{ ...patient, delay: "700ms" }] }),
  job("extract", { data: { takes: 100, fails: 0.2 }, triggers: [every(3000, 70, all)] }),
  job("transform", { data: { takes: 100, fails: 0.2 }, triggers: [{ name: "main", dependsOn: ["extract"] }] }),
  job("load", { triggers: [{ name: "main", dependsOn: ["extract", "transform"] }] }),
  job("limited", {
    task: "limited",
    overlap: "allow",
    data: { takes: 300, tenant: "a" },
    triggers: [every(2000, 110)],
  }),
  job("metered", { limits: [SHARED, API], recover: true, data: { takes: 100 }, triggers: [every(3000, 120, all)] }),
  ...PAUSED,
];

/**
 * Each revision replaces the trigger, with a schedule that shares every other instant with the last. The job also keeps
 * a trigger that is at least as frequent, whose runs show how far the job's owner had come when an edit was made.
 */
export const rescheduled = (revision: number): JobInput =>
  job("rescheduled", {
    overlap: "allow",
    triggers: [every(500, 340), every(500 * (1 + (revision % 2)), 90, { name: `r${revision}` })],
  });

/** Each revision gives the same schedule another name. */
export const renamed = (revision: number): JobInput =>
  job("renamed", { data: { saves: true, takes: 100 }, triggers: [every(500, 85, { name: `r${revision}` })] });

export const retuned = (revision: number): JobInput =>
  job("retuned", { overlap: "allow", data: { revision }, triggers: [every(500, 80)] });

/** It is edited only in callers' transactions. */
export const ordered = (revision: number, order?: string): JobInput =>
  job("ordered", { overlap: "allow", data: order ? { revision, order } : { revision }, triggers: [every(1000, 95)] });
