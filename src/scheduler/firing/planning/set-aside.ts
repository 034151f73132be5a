/**
 * A unit that could not be written is set aside: the cache forgets it, and nothing that is read or reported about it is
 * taken in. Its results wait, unacknowledged, in `SetAsideResults`. Later it is adopted again, as it would be from a dead node.
 */
import type { Cache } from "../cache/cache.js";
import { jobIdOfUnit, type Unit, unitOfRun } from "../cache/unit.js";
import { shardOf } from "../../../model/ids.js";

export function setAside(cache: Cache, units: Unit[]): void {
  cache.turns.forgetOwnAttempts();
  for (const unit of units) {
    cache.setAside.add(unit);
    const job = typeof unit === "number" ? cache.jobs.get(unit) : undefined;
    if (!job) continue;
    for (const run of job.runs) cache.removeRun(run);
    for (const trigger of job.triggers) trigger.retire();
    cache.jobs.delete(job.id);
  }
  const oneOffs = units.filter((unit) => typeof unit === "string");
  if (oneOffs.length === 0) return;
  const shards = new Set(oneOffs.map((unit) => cache.shards.get(shardOf(jobIdOfUnit(unit)))));
  const running = [...shards].flatMap((shard) => shard?.running.values() ?? []);
  for (const run of [...cache.runsById.values(), ...running])
    if (cache.setAside.has(unitOfRun(run.row.id))) cache.removeRun(run);
}
