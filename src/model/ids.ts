import { randomBytes } from "node:crypto";
import { LIMITS } from "./limits.js";

/** Fixed for the life of a store. It divides evenly among 1 to 6, 8, 10 and 12 nodes. */
export const SHARDS = 120;

/** A stable, well-mixed 32-bit hash. Shards, jitter and consistent-hash routing depend on it never changing. */
export function hashText(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

/** A job's id holds its shard, so that anything that names the job also finds its owner. */
export function shardOf(jobId: number): number {
  return jobId % SHARDS;
}

export function randomId(): string {
  return randomBytes(8).toString("hex");
}

/** An executor's id starts with its host. Runs store that id anyway, so history names the host at no cost to firing. */
export function newExecutorId(host: string, { isBehindGateway = false } = {}): string {
  const random = randomBytes(6).toString("hex");
  return `${host}_${isBehindGateway ? `g${random.slice(1)}` : random}`;
}

/** The id says so because it is all that a node knows of an executor which only a stored run names. */
export function isBehindGateway(executorId: string): boolean {
  return /_g[0-9a-f]{11}$/.test(executorId);
}

/** Undefined if the executor did not give its id that form. */
export function hostOfExecutor(id: string | null | undefined): string | undefined {
  return /^(.+)_[0-9a-g][0-9a-f]{11}$/.exec(id ?? "")?.[1]!.toLowerCase();
}

/** Makes any name or address fit in an executor's id. One that is too long loses its domain, and then its start. */
export function toHostName(text: string): string {
  const name = text.toLowerCase().replace(/[^\w.-]/g, "-");
  return (name.length > LIMITS.host ? name.split(".")[0]! : name).slice(-LIMITS.host) || "-";
}

/*
 * A run's id is JOB-INSTANT-ORIGIN in base 36, with `.N` added for the later parts of a broadcast. INSTANT has a
 * fixed width, so a job's ids sort by time. For a fire, ORIGIN is the trigger's never-reused number and the fire's
 * ordinal; for anything else it is random. One-off work has its shard's number in place of a job.
 */
const RUN_ID = /^[0-9a-z]{1,11}-[0-9a-z]{9}-[0-9a-z.-]{1,40}$/;

export function isRunId(text: string): boolean {
  return RUN_ID.test(text);
}

// Many fires in a row share an instant.
let lastInstant = 0;
let lastInstantText = "000000000";

/** What the ids of a job's runs for one instant start with. Every earlier run's id sorts before it. */
export function runIdPrefix(jobId: number, instant: number): string {
  if (instant !== lastInstant) {
    lastInstant = instant;
    lastInstantText = Math.min(Math.max(instant, 0), 36 ** 9 - 1)
      .toString(36)
      .padStart(9, "0");
  }
  return `${jobId.toString(36)}-${lastInstantText}-`;
}

/** Bounds, exclusive at both ends, on the ids of a job's runs scheduled from `from` to `to` inclusive. */
export function runIdRange(jobId: number, from = 0, to = Infinity): [string, string] {
  return [runIdPrefix(jobId, from), `${runIdPrefix(jobId, to)}~`];
}

export function fireRunId(jobId: number, instant: number, trigger: number, ordinal: number): string {
  return `${runIdPrefix(jobId, instant)}${trigger.toString(36)}-${ordinal.toString(36)}`;
}

const processMark = BigInt(`0x${randomBytes(6).toString("hex")}`)
  .toString(36)
  .padStart(10, "0");
let made = 0;

/** Ids made by one process for one job and instant sort in the order that they were made. */
export function uniqueRunId(jobId: number, instant: number): string {
  const count = (made++).toString(36);
  return `${runIdPrefix(jobId, instant)}${processMark}${count.length}${count}`;
}

export function jobIdOfRun(runId: string): number {
  return parseInt(runId, 36);
}

/** The id of a broadcast's first part, which all its parts share; any other run's own. */
export function fireOfRun(runId: string): string {
  const dot = runId.indexOf(".");
  return dot < 0 ? runId : runId.slice(0, dot);
}

/** The number of the trigger that fired a run, if one did. */
export function triggerOfRun(runId: string): number | undefined {
  const parts = runId.split("-");
  return parts.length === 4 ? parseInt(parts[2]!, 36) : undefined;
}
