import { fileURLToPath } from "node:url";
import { formatJobsFile, parseJobsFile } from "../../src/files/index.js";
import { importQuartz } from "../../src/quartz/index.js";

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

export const NOW = Date.parse("2030-01-06T12:00:00Z");

/** Imports at a fixed time, and reads the result back as `carillon apply` would. */
export async function imported(sources: string[], options = {}) {
  const result = await importQuartz(sources, { clock: { now: () => NOW }, ...options });
  const { calendars, jobs } = parseJobsFile("jobs.yaml", formatJobsFile(result.file, "yaml"));
  const job = (name) => jobs.find((each) => each.name === name);
  const trigger = (name) => jobs.flatMap((each) => each.triggers).find((each) => each.name === name);
  return { ...result, calendars, jobs, job, trigger };
}
