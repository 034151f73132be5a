import { basename } from "node:path";
import type { Calendar } from "../model/calendar.js";
import { invalidInput, type Issue } from "../model/errors.js";
import { jobLabel } from "../model/fields.js";
import type { ParsedJob } from "../model/job.js";
import { jobsFileSchema } from "../model/jobs-file.js";
import { validate } from "../model/validate.js";
import { type Locate, parseDocument } from "./document.js";
import { jobsFileJsonSchema } from "./json-schema.js";
import { settleScalars } from "./scalars.js";
import { decode, faultAt, readBytes } from "./text.js";

export interface LoadedJobsFile {
  source: string;
  /** False if `source` is only the file's name, which another team's file may have too. */
  sourceIsNamed: boolean;
  calendars: Record<string, Calendar>;
  jobs: ParsedJob[];
  locate: Locate;
}

function refuseTwins(jobs: ParsedJob[]): void {
  const seen = new Map<string, number>();
  const issues: Issue[] = [];
  jobs.forEach((job, i) => {
    const key = `${job.group}\n${job.name}`;
    const first = seen.get(key);
    if (first === undefined) seen.set(key, i);
    else
      issues.push({ path: ["jobs", i, "name"], message: `"${jobLabel(job)}" is already the name of jobs[${first}]` });
  });
  if (issues.length > 0) throw invalidInput(issues);
}

/** Reads the text of a jobs file. `path` names it in messages, and its ending says whether it must be JSON. */
export function parseJobsFile(path: string, content: string): LoadedJobsFile {
  const { document, locate } = parseDocument(path, content);
  // With --prune, a file that was emptied by mistake must not pass for one without jobs.
  if (document === undefined) throw faultAt(path, "is empty; a file without jobs says `jobs: []`");
  if (Array.isArray(document)) throw faultAt(path, "is a list; put it under the key `jobs`");
  try {
    const { source, calendars, jobs } = validate(jobsFileSchema, settleScalars(document, jobsFileJsonSchema()));
    refuseTwins(jobs);
    return { source: source ?? basename(path), sourceIsNamed: source !== undefined, calendars, jobs, locate };
  } catch (error) {
    throw locate(error);
  }
}

/** Reads and validates a YAML or JSON jobs file. */
export async function readJobsFile(path: string): Promise<LoadedJobsFile> {
  return parseJobsFile(path, decode(path, await readBytes(path)));
}
