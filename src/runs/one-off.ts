import { hashText, SHARDS, uniqueRunId } from "../model/ids.js";
import type { ParsedOneOff } from "../model/one-off.js";
import { atField } from "../model/validate.js";
import { hashKey } from "../store/runs/keys.js";
import { parseDuration } from "../time/duration.js";
import { parseInstant } from "../time/index.js";
import { createRun, type RunRecord } from "./lifecycle.js";

/** Runs with no key go to the shards in turn. */
let nextShard = Math.floor(Math.random() * SHARDS);

/** The pending run for a one-off. `index` is its place among those of its call, for errors. */
export function createOneOff(
  task: string,
  { at, in: wait, data, key, keyTtl, group, priority, ...policy }: ParsedOneOff,
  index: number,
  { now, trace }: { now: number; trace: string | undefined },
): RunRecord {
  const time =
    at === undefined ? now + parseDuration(wait ?? "0s") : atField(["runs", index, "at"], () => parseInstant(at));
  const held = key === undefined ? undefined : { text: key, hash: hashKey(group, key), ttl: parseDuration(keyTtl) };
  const shard = (held ? hashText(held.hash) : nextShard++) % SHARDS;
  const subject = { job_group: group, job_name: null, trigger_name: null, pool: policy.executor, task };
  return createRun(uniqueRunId(shard, time), subject, time, {
    origin: "one-off",
    data,
    policy,
    priority,
    key: held,
    trace,
  });
}
