/**
 * The names under which `fired_instants` remembers fires. They come from the job's key and not its id, so they hold
 * for a job that is deleted and made again. Stored rows depend on these never changing.
 */
import { createHash } from "node:crypto";
import type { JobKey } from "../../model/fields.js";
import type { Trigger } from "../../model/trigger.js";

function seriesOf({ group, name }: JobKey, ...more: string[]): string {
  return createHash("sha256")
    .update(JSON.stringify([group, name, ...more]))
    .digest("base64url")
    .slice(0, 22);
}

/** Has the last instant of each trigger with times of its own that the job has lost. */
export function removedTriggersSeries(job: JobKey): string {
  return seriesOf(job);
}

/** Has every instant for which a `dependsOn` trigger has fired. Its name and the order of its jobs play no part. */
export function dependentSeries(job: JobKey, trigger: Trigger): string {
  const upstreams = trigger.dependsOn!.map((each) =>
    typeof each === "string" ? `${job.group}\n${each}` : `${each.group}\n${each.name}`,
  );
  return seriesOf(job, trigger.on ?? "success", ...[...new Set(upstreams)].sort());
}
