import { basename } from "node:path";
import type { Calendar } from "../model/calendar.js";
import { CarillonError, formatPath, invalidInput, type Issue } from "../model/errors.js";
import { jobLabel } from "../model/fields.js";
import type { ParsedJob } from "../model/job.js";
import { jobsFileSchema } from "../model/jobs-file.js";
import { validate } from "../model/validate.js";
import { jobsFileJsonSchema } from "./json-schema.js";
import { settleScalars } from "./scalars.js";
import { decode, faultAt, readBytes } from "./text.js";
import { fieldFinder, jsonAsYaml, parseYaml } from "./yaml.js";

export interface LoadedJobsFile {
  source: string;
  /** False if `source` is only the file's name, which another team's file may have too. */
  sourceIsNamed: boolean;
  calendars: Record<string, Calendar>;
  jobs: ParsedJob[];
  /** Adds file and line to an error whose issues have paths such as `["jobs", 3, "name"]`. Others pass unchanged. */
  locate(this: void, error: unknown): unknown;
}

function locator(file: string, text: string): LoadedJobsFile["locate"] {
  return (error) => {
    if (!(error instanceof CarillonError) || error.issues.length === 0) return error;
    const lineOf = fieldFinder(text);
    const lines = error.issues.map(({ path, message }) =>
      path.length > 0 ? `${file}:${lineOf(path)}: ${formatPath(path)}: ${message}` : `${file}: ${message}`,
    );
    const rest = /\nand \d+ more$/.exec(error.message)?.[0] ?? "";
    return new CarillonError(error.code, lines.join("\n") + rest, error.issues);
  };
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
  const text = /\.jsonc?$/i.test(path) ? jsonAsYaml(path, content) : content;
  const document = parseYaml(path, text);
  // With --prune, a file that was emptied by mistake must not pass for one without jobs.
  if (document === undefined) throw faultAt(path, "is empty; a file without jobs says `jobs: []`");
  if (Array.isArray(document)) throw faultAt(path, "is a list; put it under the key `jobs`");
  const locate = locator(path, text);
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
