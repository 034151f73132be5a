import type { Trigger } from "./trigger.js";

/** The groups that one must have to put a job. One that depends on another receives its results, so that job's group counts. */
export function groupsNamedBy(job: { group: string; triggers: Pick<Trigger, "dependsOn">[] }): string[] {
  const named = job.triggers.flatMap((trigger) => trigger.dependsOn ?? []);
  return [job.group, ...named.flatMap((each) => (typeof each === "string" ? [] : [each.group]))];
}
