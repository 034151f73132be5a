/** The mix of jobs. Durations are all in milliseconds, so that the checker can read them by itself. */
import type { JobInput, TriggerInput } from "../src/index.js";

/** In the past, so it only sets the phase. */
const ANCHOR = Date.UTC(2020, 0, 1);
const ROUTES = ["round-robin", "random", "consistent-hash", "least-busy", "first"] as const;

export const EVEN_SECONDS = "0/2 * * * * ?";
export const ONE_OFF_POLICY = { recover: true, retry: { maxAttempts: 2, backoff: "100ms" } };

export function every(period: number, phase: number, more: TriggerInput = {}): TriggerInput {
  return { name: "main", every: `${period}ms`, startAt: new Date(ANCHOR + phase).toISOString(), ...more };
}

export const job = (name: string, fields: Omit<JobInput, "name">): JobInput => ({ name, task: "act", ...fields });

export function several(count: number, name: string, fields: (i: number) => Omit<JobInput, "name">): JobInput[] {
  return Array.from({ length: count }, (_, i) => job(`${name}-${i}`, fields(i)));
}

const all = { misfire: "all" } as const;

export const PAUSED = several(3, "paused", (i) => ({
  data: { takes: 50 },
  triggers: [every(2000, i * 600, { misfire: (["once", "skip", "all"] as const)[i] })],
}));

/** These are never edited, only put again. */
export const STEADY: JobInput[] = [
  ...several(10, "tick", (i) => ({
    overlap: "allow",
    route: ROUTES[i % 5],
    data: { takes: 60 },
    triggers: [every(1000, i * 100)],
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
  job("cron", { triggers: [{ name: "main", cron: EVEN_SECONDS }] }),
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
  job("delayed", { data: { takes: 300 }, triggers: [{ name: "main", delay: "700ms" }] }),
  job("extract", { data: { takes: 100, fails: 0.2 }, triggers: [every(3000, 70, all)] }),
  job("transform", { data: { takes: 100, fails: 0.2 }, triggers: [{ name: "main", dependsOn: ["extract"] }] }),
  job("load", { triggers: [{ name: "main", dependsOn: ["extract", "transform"] }] }),
  ...PAUSED,
];

export const rescheduled = (revision: number): JobInput =>
  job("rescheduled", { triggers: [every(500 + (revision % 3) * 200, revision, { name: `r${revision}` })] });

export const retuned = (revision: number): JobInput =>
  job("retuned", { overlap: "allow", data: { revision }, triggers: [every(500, 80)] });
