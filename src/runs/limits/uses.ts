/** Which buckets a run counts in, and so in which lane it waits. No I/O. */
import { hash } from "node:crypto";
import type { Json } from "../../model/json.js";
import { laneOf, LIMIT_HASH, LIMITED_LANE } from "../../model/lane.js";
import { limitLabel, type LimitOwner } from "../../model/limit-label.js";
import { LIMITS } from "../../model/limits.js";
import { identityOf, type Limit } from "../../model/run-limit.js";
import { cut } from "../../runtime/cut.js";
import type { TaskLimits } from "../../store/limits/tasks.js";
import type { RunDetail } from "../../store/runs/record.js";
import { cached } from "../../time/cache.js";
import type { RunSubject } from "../lifecycle.js";

const KEY_HASH = 16;

const digest = cached(10_000, (text) => hash("sha256", text, "base64url"));

/** The limits that hold for some work, and who gave them. Those of a one-off count with its task's. */
export interface GivenLimits {
  limits: readonly Limit[];
  owner: LimitOwner;
}

/** One limit as it applies to one run. */
export interface LimitUse {
  limit: Limit;
  owner: LimitOwner;
  /** The value of the field `by`, as text and cut short; null if the data lacks it. Undefined if the limit has no `by`. */
  key: string | null | undefined;
  bucket: string;
  /** Kept by `aboutBucket`. */
  about?: string;
  /** Kept by `labelOf`. */
  label?: string;
}

/** A job's or a one-off's own limits take the place of its task's. Undefined if there are none. */
export function limitsFor(
  { job_group: group, job_name: job, pool, task }: Omit<RunSubject, "trigger_name">,
  own: readonly Limit[] | undefined,
  ofTask: readonly Limit[] | undefined,
): GivenLimits | undefined {
  const limits = own ?? ofTask;
  if (!limits?.length) return undefined;
  return { limits, owner: own && job !== null ? { group, job } : { pool, task } };
}

function fieldOf(value: Json | undefined, name: string): Json | undefined {
  return typeof value === "object" && value !== null && Object.hasOwn(value, name)
    ? (value as Record<string, Json>)[name]
    : undefined;
}

/**
 * 7 and "7" are one key, as they are surely one tenant. A field whose own name has dots comes before a path. A path may also
 * start at `data` itself, as it does in the task's code.
 */
function keyOf(data: Json | undefined, by: string): string | null {
  const follow = (root: Json | undefined): Json | undefined => by.split(".").reduce(fieldOf, root);
  const value =
    fieldOf(data, by) ?? follow(data) ?? (by.startsWith("data.") ? follow({ data: data ?? null }) : null) ?? null;
  return value === null || typeof value === "string" ? value : JSON.stringify(value);
}

export const limitIdOf = (limit: Limit, owner: LimitOwner): string =>
  digest(identityOf(limit, owner)).slice(0, LIMIT_HASH);

/** Those with a key come first, so that a key has its own place before it joins a line that all keys share. */
export function usesOf({ limits, owner }: GivenLimits, data: Json | undefined): LimitUse[] {
  const uses = limits.map((limit): LimitUse => {
    const key = limit.by === undefined ? undefined : keyOf(data, limit.by);
    const bucket = limitIdOf(limit, owner) + (key === undefined ? "" : digest(JSON.stringify(key)).slice(0, KEY_HASH));
    return { limit, owner, key: key && cut(key, LIMITS.name), bucket };
  });
  return uses.length === 1
    ? uses
    : uses.sort((a, b) => b.bucket.length - a.bucket.length || (a.bucket < b.bucket ? -1 : 1));
}

export function usesOfOneOff(row: RunSubject, { policy, data }: RunDetail, tasks: TaskLimits): LimitUse[] {
  const given = limitsFor(row, policy?.limits, tasks.get(row.pool)?.get(row.task));
  return given ? usesOf(given, data) : [];
}

/**
 * The lane for a run that has to wait for these limits. Its runs have the same buckets, amounts and executors, and a pause
 * holds all of them or none. Lanes that differ only in their keys have the same start.
 */
export function limitedLaneOf(
  row: RunSubject & { id: string },
  detail: RunDetail | undefined,
  uses: LimitUse[],
): string {
  const own = JSON.stringify(detail?.policy?.limits);
  const limits = uses.map(({ bucket }) => bucket.slice(0, LIMIT_HASH)).join();
  const common = [laneOf(row, detail), row.job_group, row.pool, row.task, !detail?.origin, detail?.host, limits, own];
  const keys = uses.map(({ bucket }) => bucket).join();
  return LIMITED_LANE + digest(common.join("\n")).slice(0, LIMIT_HASH) + digest(keys).slice(0, KEY_HASH);
}

export const labelOf = (use: LimitUse): string => (use.label ??= limitLabel(use.limit, use.owner));

/** What a bucket's row says of it, for people. */
export function aboutBucket(use: LimitUse): string {
  const { limit, owner, key } = use;
  return (use.about ??= JSON.stringify({ limit, owner: limit.name === undefined ? owner : {}, key }));
}
