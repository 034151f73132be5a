import { Option } from "commander";
import { CarillonError } from "../../model/errors.js";
import type { JobKey } from "../../model/fields.js";
import { DEFAULT_GROUP } from "../../model/job-label.js";
import type { Api } from "../../operations/api.js";

export const groupFlag = (description = "the job's group; or write the job as GROUP/NAME"): Option =>
  new Option("--group <group>", description);

/** Reads a JOB argument: a name in `group`, or without that GROUP/NAME or a name in the default group. */
export async function findJob(api: Api, text: string, group: string | undefined): Promise<JobKey> {
  const whole = { group: group ?? DEFAULT_GROUP, name: text };
  if (group !== undefined || !text.includes("/")) return whole;

  // Names and groups may hold slashes themselves, so the jobs that exist decide.
  const splits = [...text.matchAll(/\//g)].map(({ index }) => ({
    group: text.slice(0, index),
    name: text.slice(index + 1),
  }));
  const existing: JobKey[] = [];
  for (const key of [...splits, whole]) {
    const job = await api.jobs.get(key).catch((error: unknown) => {
      if (error instanceof CarillonError && ["invalid", "forbidden"].includes(error.code)) return null;
      throw error;
    });
    if (job) existing.push(key);
  }
  if (existing.length <= 1) return existing[0] ?? splits[0]!;
  const readings = existing.map((key) => `"${key.name}" in the group "${key.group}"`).join(" or ");
  throw new CarillonError("invalid", `"${text}" could be ${readings}; give the name alone, with --group`);
}

export const timeZoneFlag = (): Option =>
  new Option("--zone, --time-zone <zone>", "where times without an offset are read (default: the job's zone, or UTC)");
