import { hostname } from "node:os";
import { z } from "zod";
import type { CommandsFile } from "../files/commands-file.js";
import { decode, FILE_LIMIT, readBytes } from "../files/text.js";
import { readCutover } from "../importing/cutover.js";
import { counted, section } from "../importing/report.js";
import { mustFit, Unsupported } from "../importing/unsupported.js";
import { CarillonError } from "../model/errors.js";
import { nameSchema } from "../model/fields.js";
import { toHostName } from "../model/ids.js";
import { type JobInput, jobSchema, runPolicyFields } from "../model/job.js";
import type { JobsFile } from "../model/jobs-file.js";
import { nextFireTimes } from "../model/next-fire-times.js";
import { isoTime } from "../model/run.js";
import { atField, validate } from "../model/validate.js";
import { findZone } from "../time/zone-names.js";
import { commandOf, triggerOf } from "./convert.js";
import { type Entry, USER_NAME } from "./model.js";
import { describeEntry, nameOfCommand, uniqueNames } from "./names.js";
import { parseCrontab } from "./parse.js";
import { findCrontabs, type SourceOptions } from "./sources.js";

export interface ImportOptions extends SourceOptions {
  /** The zone of cron's host. */
  zone?: string | undefined;
  executor?: string | undefined;
  group?: string | undefined;
  /** The hosts that have these crontabs; this machine if neither these nor `labels` are given. */
  hosts?: string[] | undefined;
  labels?: string[] | undefined;
  cutover?: string | undefined;
}

export interface Imported {
  file: JobsFile & { jobs: JobInput[] };
  commands: CommandsFile;
  report: string;
}

const TRIGGER = "cron";
const FAULTS_SHOWN = 20;
/** Each command repeats the variables above it, and the executor must be able to read the file that results. */
const MOST_COMMAND_TEXT = FILE_LIMIT / 8;

const flagsSchema = z.object({
  "--executor": nameSchema.optional(),
  "--group": nameSchema.optional(),
  "--hosts": runPolicyFields.hosts,
  "--labels": runPolicyFields.labels,
  "--user": z.string().regex(USER_NAME, "is not a user's name").optional(),
});

/** What all the jobs share. A crontab that is on several hosts runs on each, which makes its jobs broadcasts. */
function sharedFields(options: ImportOptions): Partial<JobInput> & { group: string } {
  const flags = validate(
    flagsSchema,
    Object.fromEntries(Object.entries(options).map(([key, value]) => [`--${key}`, value])),
  );
  const { "--labels": labels, "--hosts": hosts = labels ? undefined : [toHostName(hostname())] } = flags;
  const isOneHost = hosts?.length === 1;
  const group = flags["--group"] ?? (isOneHost ? hosts[0] : labels?.join("-"));
  if (group === undefined)
    throw new CarillonError("invalid", "--group: is required with several hosts, to name their jobs' group");
  return {
    group,
    executor: flags["--executor"],
    hosts,
    labels,
    route: isOneHost ? undefined : "broadcast",
    overlap: "allow",
  };
}

async function readEntries(paths: string[], options: ImportOptions, notes: string[]): Promise<Entry[]> {
  const faults: string[] = [];
  const entries: Entry[] = [];
  for (const file of await findCrontabs(paths, options, notes)) {
    const text = decode(file.path, await readBytes(file.path));
    entries.push(...parseCrontab(file, text, { cron: options.cron, notes, faults }));
  }
  if (faults.length === 0) return entries;
  const more = faults.length > FAULTS_SHOWN ? [`and ${faults.length - FAULTS_SHOWN} more`] : [];
  const lines = section("nothing was imported; mend or comment out these lines:", [
    ...faults.slice(0, FAULTS_SHOWN),
    ...more,
  ]);
  throw new CarillonError("invalid", lines.join("\n").trimStart());
}

function formatReport(jobs: JobInput[], notes: string[], cutover: number | undefined): string {
  const [{ group, hosts, labels }] = jobs as [JobInput];
  const where = hosts ? hosts.join(", ") : `every executor labelled ${labels!.join(" and ")}`;
  const handover =
    cutover === undefined
      ? "The jobs fire from the moment that they are applied, so take their lines out of cron then."
      : `Carillon takes every instant from ${isoTime(cutover)}. Take the lines out of cron in the minute before.`;
  const summary = `Imported ${counted(jobs.length, "job")} into the group ${group}, to run on ${where}.`;
  return `${[summary, ...section("Not carried over, or to be checked:", notes), "", handover].join("\n")}\n`;
}

/** Reads crontabs, and folders of them. It writes to none. */
export async function importCrontabs(paths: string[], options: ImportOptions): Promise<Imported> {
  const { zone, cron } = options;
  atField(["--zone"], () => findZone(zone));
  const shared = sharedFields(options);
  const cutover = options.cutover === undefined ? undefined : readCutover(options.cutover, zone);
  const initial = cutover === undefined ? undefined : { triggers: { [TRIGGER]: { from: isoTime(cutover) } } };

  const notes: string[] = [];
  const jobs: JobInput[] = [];
  const commands = new Map<string, CommandsFile["commands"][string]>();
  const unique = uniqueNames();
  let size = 0;
  for (const entry of await readEntries(paths, options, notes)) {
    const trigger = { name: TRIGGER, ...triggerOf(entry, { zone, cron, notes }) };
    const name = unique(nameOfCommand(entry.command));
    // One pool may serve several imports, and a job must never run another's command of the same name.
    const task = `${shared.group}.${name}`;
    const job = { ...shared, name, task, description: describeEntry(entry), triggers: [trigger], initial };
    try {
      mustFit(jobSchema, job);
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      notes.push(`${entry.where}: left out: ${error.message}`);
      continue;
    }
    // A date such as February 31 is a common way to keep a line without running it.
    const neverFires = nextFireTimes(trigger, { count: 1 }).length === 0;
    if (neverFires) notes.push(`${entry.where}: its date never comes, so the job ${name} has no trigger`);
    jobs.push(neverFires ? { ...job, triggers: [], initial: undefined } : job);
    commands.set(task, commandOf(entry, notes));
    if ((size += JSON.stringify(commands.get(task)).length) > MOST_COMMAND_TEXT)
      throw new CarillonError(
        "too-large",
        `${entry.where}: the commands and their variables pass the limit of ${MOST_COMMAND_TEXT / 2 ** 20} MiB`,
      );
  }
  if (jobs.length === 0)
    throw new CarillonError(
      "invalid",
      ["no job was found to import", ...section("What was met on the way:", notes)].join("\n"),
    );
  return {
    file: { source: `crontab-${shared.group}`, jobs },
    // Cron leaves alone what a command starts in the background, and lines that restart a daemon rely on it.
    commands: { defaults: { keepBackground: true }, commands: Object.fromEntries(commands) },
    report: formatReport(jobs, notes, cutover),
  };
}
