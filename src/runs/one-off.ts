import { hashText, SHARDS, uniqueRunId } from "../model/ids.js";
import type { ParsedOneOff } from "../model/one-off.js";
import { atField } from "../model/validate.js";
import type { TaskLimits } from "../store/limits/tasks.js";
import { hashKey } from "../store/runs/keys.js";
import type { RunDetail } from "../store/runs/record.js";
import { parseDuration } from "../time/duration.js";
import { parseInstant } from "../time/index.js";
import { createRun, moveToLane, type RunRecord, type RunSubject } from "./lifecycle.js";
import { limitedLaneOf, usesOfOneOff } from "./limits/uses.js";

/** Runs with no key and no limits go to the shards in turn. */
let nextShard = Math.floor(Math.random() * SHARDS);

/**
 * The lane in which its limits will want a run, if it is known to have any. Its owner then need not move it there. The lane
 * also picks its shard, so a key's runs start in order and no two nodes contend for them. The limits hold without all this.
 */
function laneForLimits(subject: RunSubject, detail: RunDetail, tasks: TaskLimits): string | undefined {
  if (tasks.size === 0 && !detail.policy?.limits) return undefined;
  const uses = usesOfOneOff(subject, detail, tasks);
  return uses.length > 0 ? limitedLaneOf({ ...subject, id: "" }, detail, uses) : undefined;
}

/** The pending run for a one-off. `index` is its place among those of its call, for errors. */
export function createOneOff(
  task: string,
  { at, in: wait, data, key, keyTtl, onDuplicate, group, priority, ...policy }: ParsedOneOff,
  index: number,
  { now, trace, taskLimits }: { now: number; trace: string | undefined; taskLimits: TaskLimits },
): RunRecord {
  const time =
    at === undefined ? now + parseDuration(wait ?? "0s") : atField(["runs", index, "at"], () => parseInstant(at));
  const held = key === undefined ? undefined : { text: key, hash: hashKey(group, key), ttl: parseDuration(keyTtl) };
  const subject = { job_group: group, job_name: null, trigger_name: null, pool: policy.executor, task };
  const detail = { origin: "one-off", data, policy, priority, key: held, trace } as const;
  const lane = laneForLimits(subject, detail, taskLimits);
  const together = lane ?? held?.hash;
  const shard = (together ? hashText(together) : nextShard++) % SHARDS;
  const run = createRun(uniqueRunId(shard, time), subject, time, detail);
  if (lane) moveToLane(run, lane);
  if (onDuplicate === "replace") run.replaces = true;
  return run;
}
