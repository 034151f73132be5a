import { COLLECTION_STYLE, type Document, dump, type Node, SCALAR_STYLE, type ScalarNode, visit } from "js-yaml";
import { type JobInput, jobSchema } from "../model/job.js";
import type { JobsFile } from "../model/jobs-file.js";
import { triggerFields } from "../model/trigger.js";
import { CONTROLS } from "../runtime/printable.js";
import { readWord } from "./scalars.js";

export interface FormatOptions {
  /** Leave out what reading the file would fill in anyway. */
  omitDefaults?: boolean;
}

const JOB_KEYS = Object.keys(jobSchema.shape);
const TRIGGER_KEYS = Object.keys(triggerFields);
const DEFAULTS: Record<string, unknown> = { ...jobSchema.parse({ name: "any" }), name: undefined };
const ONE_LINE = 60;
const JOBS_AT_ONCE = 100;

/** In the order of `keys`, so that equal definitions give equal text wherever they came from. */
function pick(value: object, keys: string[]): Record<string, unknown> {
  const fields = value as Record<string, unknown>;
  const picked: typeof fields = {};
  for (const key of keys) if (fields[key] !== undefined) picked[key] = fields[key];
  return picked;
}

function tidy(job: JobInput, { omitDefaults }: FormatOptions): object {
  const isDefault = (key: string): boolean => {
    if (key === "task") return job.task === job.name;
    return key === "triggers" ? !job.triggers?.length : job[key as keyof JobInput] === DEFAULTS[key];
  };
  const triggers = job.triggers?.map((trigger) => pick(trigger, TRIGGER_KEYS));
  return pick({ ...job, triggers }, omitDefaults ? JOB_KEYS.filter((key) => !isDefault(key)) : JOB_KEYS);
}

const isText = ({ tag }: ScalarNode): boolean => tag.endsWith(":str");
/** Text with control characters goes in double quotes, where they become escapes that a terminal does not obey. */
const hasControls = (text: string): boolean => text.replaceAll("\n", "").search(CONTROLS) >= 0;
const widthOf = (node: Node): number =>
  node.kind === "scalar" && !node.value.includes("\n") ? node.value.length + 2 : Infinity;

/** Short collections of scalars go on one line. Cron is always quoted, so that it can be edited to start with `*`. */
function restyle(documents: Document[]): void {
  visit(documents, (node, { parent }) => {
    if (node.kind === "alias") return;
    if (node.kind === "scalar") {
      const mistakable = readWord(node.value) !== undefined || /\s#|\u00a0/.test(node.value) || hasControls(node.value);
      if (mistakable && isText(node)) node.style = SCALAR_STYLE.DOUBLE_QUOTED;
      return;
    }
    const members = node.kind === "sequence" ? node.items : node.items.flatMap(({ key, value }) => [key, value]);
    const short = members.reduce((width, member) => width + widthOf(member), 0) <= ONE_LINE;
    if (short && parent?.kind === "mapping") node.style = COLLECTION_STYLE.FLOW;
    if (node.kind === "sequence") return;
    for (const { key, value } of node.items) {
      const isCron = key.kind === "scalar" && key.value === "cron";
      if (isCron && value.kind === "scalar" && isText(value)) value.style = SCALAR_STYLE.DOUBLE_QUOTED;
    }
  });
}

export function toYaml(value: unknown): string {
  // By way of JSON, so that dates and missing values come out as they would be stored.
  return dump(JSON.parse(JSON.stringify(value)), {
    lineWidth: -1,
    flowBracketPadding: true,
    quoteStyle: "double",
    noRefs: true,
    transform: restyle,
  });
}

/** Text that `readJobsFile` reads back as the same calendars and jobs. */
export function formatJobsFile(file: JobsFile, format: "yaml" | "json", options: FormatOptions = {}): string {
  const { source, calendars = {} } = file;
  const jobs = (file.jobs ?? []).map((job) => tidy(job, options));
  const head = { source, calendars: Object.keys(calendars).length > 0 ? calendars : undefined };
  if (format === "json") return `${JSON.stringify({ ...head, jobs }, null, 2)}\n`;
  // A few jobs at a time, so that the syntax tree of a large file is never held whole.
  let text = toYaml({ ...head, jobs: jobs.slice(0, JOBS_AT_ONCE) });
  for (let from = JOBS_AT_ONCE; from < jobs.length; from += JOBS_AT_ONCE) {
    text += toYaml({ jobs: jobs.slice(from, from + JOBS_AT_ONCE) }).slice("jobs:\n".length);
  }
  return text;
}
