/** Limits in words. The dashboard uses this too, so it imports nothing large. */
import { jobLabel } from "./job-label.js";

/** Whose runs a limit with no name counts: a task's in one pool, or a job's. */
export interface LimitOwner {
  pool?: string | undefined;
  task?: string | undefined;
  group?: string | undefined;
  job?: string | undefined;
}

interface Terms {
  name?: string | undefined;
  concurrency?: number | undefined;
  rate?: number | undefined;
  per?: string | undefined;
  by?: string | undefined;
}

/** Its name, or else its owner's: `mail-api`, `task send`, `job billing/settle`. */
export function limitLabel({ name }: Terms, { pool, task, group, job }: LimitOwner): string {
  if (name !== undefined) return name;
  return job === undefined
    ? `task ${jobLabel({ group: pool!, name: task! })}`
    : `job ${jobLabel({ group: group!, name: job })}`;
}

/** Such as `2 at once for each tenant`, or `10 per 1s`. */
export function describeLimit({ concurrency, rate, per, by }: Terms): string {
  return `${rate === undefined ? `${concurrency} at once` : `${rate} per ${per}`}${by ? ` for each ${by}` : ""}`;
}

/** Such as `"task send" (2 at once for each tenant), with 2 in use for "acme"`. */
export function describeFullLimit(
  limit: Terms & { label: string; key?: string | null | undefined; used: number },
): string {
  const { label, key, used, by } = limit;
  const whose = key === undefined ? "" : key === null ? ` by the runs that have no ${by}` : ` for "${key}"`;
  return `"${label}" (${describeLimit(limit)}), with ${used} in use${whose}`;
}
