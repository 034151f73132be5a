import { fireOfRun, jobIdOfRun, SHARDS } from "../../../model/ids.js";

/**
 * A job with all its runs, by the job's id; or a one-off run with all its parts, by the run's id. What a batch writes for
 * one unit never depends on what it writes for another, so a unit can be left out of it.
 */
export type Unit = number | string;

export function unitOfRun(runId: string): Unit {
  const jobId = jobIdOfRun(runId);
  return jobId < SHARDS ? fireOfRun(runId) : jobId;
}

/** For a one-off run, the number that stands in for a job's id. */
export const jobIdOfUnit = (unit: Unit): number => (typeof unit === "number" ? unit : jobIdOfRun(unit));
