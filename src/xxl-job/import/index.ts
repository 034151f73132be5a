import { readCutover } from "../../importing/cutover.js";
import { counted, section } from "../../importing/report.js";
import { Unsupported } from "../../importing/unsupported.js";
import { CarillonError } from "../../model/errors.js";
import type { JobInput } from "../../model/job.js";
import { atField, suggest } from "../../model/validate.js";
import { formatInstant } from "../../quartz/java/time.js";
import { findZone } from "../../time/zone-names.js";
import { linkChildren } from "./children.js";
import { type ConvertedJob, convertJob } from "./convert-job.js";
import { SCHEDULE, Schedules } from "./schedule.js";
import { readJobs, type XxlJob } from "./tables.js";

export interface ImportOptions {
  /** The zone of the admin's JVM. */
  zone?: string | undefined;
  /** The appnames to take; all if there are none. */
  apps?: string[] | undefined;
  /** Carillon owes every instant from this time on, and none before. */
  cutover?: string | undefined;
  now?: number;
}

/** Says each thing once, with the ids of all the jobs that it is about. */
class Remarks {
  private readonly ids = new Map<string, number[]>();

  get lines(): string[] {
    return [...this.ids].map(([text, ids]) => `${ids.length > 1 ? "jobs" : "job"} ${ids.join(", ")}: ${text}`);
  }

  add(id: number, text: string): void {
    if (!this.ids.has(text)) this.ids.set(text, []);
    if (this.ids.get(text)!.at(-1) !== id) this.ids.get(text)!.push(id);
  }
}

function chosen(sources: XxlJob[], apps: string[]): XxlJob[] {
  const known = [...new Set(sources.flatMap(({ application }) => application?.name ?? []))];
  const unknown = apps.find((app) => !known.includes(app));
  if (unknown !== undefined)
    throw new CarillonError("invalid", `--app: no job is of "${unknown}"${suggest(unknown, known)}`);
  return apps.length === 0
    ? sources
    : sources.filter(({ application }) => application && apps.includes(application.name));
}

const isScheduled = ({ triggers }: ConvertedJob): boolean => triggers.some(({ name }) => name === SCHEDULE);

function initialOf(job: ConvertedJob, { isRunning }: XxlJob, from: string | undefined): JobInput["initial"] {
  if (!isScheduled(job)) return undefined;
  if (isRunning) return from === undefined ? undefined : { triggers: { [SCHEDULE]: { from } } };
  // Stopping a job in XXL-JOB stops only its schedule. It still runs as a child.
  return job.triggers.length === 1 ? { paused: true } : { triggers: { [SCHEDULE]: { paused: true } } };
}

/** Reads the admin's database, and writes nothing to it. */
export async function importXxlJob(
  url: string,
  { zone, apps = [], cutover, now = Date.now() }: ImportOptions,
): Promise<{ jobs: JobInput[]; report: string }> {
  atField(["--zone"], () => findZone(zone));
  const from = cutover === undefined ? undefined : formatInstant(readCutover(cutover, zone));
  const all = await readJobs(url);
  const sources = chosen(all, apps);
  const [leftOut, notes] = [new Remarks(), new Remarks()];
  const schedules = new Schedules(zone, now);
  const converted = new Map<number, ConvertedJob>();
  for (const source of sources) {
    try {
      converted.set(
        source.id,
        convertJob(source, schedules, (text) => notes.add(source.id, text)),
      );
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      leftOut.add(source.id, error.message);
    }
  }
  const missing = section("Left out:", leftOut.lines);
  if (converted.size === 0) throw new CarillonError("invalid", ["No job was found to import", ...missing].join("\n"));

  linkChildren(all, converted, (id, text) => notes.add(id, text));
  const moved = sources.flatMap((source) =>
    converted.has(source.id) ? { source, job: converted.get(source.id)! } : [],
  );
  const jobs = moved.map(({ source, job }) => ({ ...job, initial: initialOf(job, source, from) }));
  const stopped = moved.filter(({ source, job }) => !source.isRunning && isScheduled(job)).length;
  const applications = counted(new Set(jobs.map(({ group }) => group)).size, "application");
  const lines = [
    `Imported ${counted(jobs.length, "job")}${stopped ? ` (${stopped} stopped)` : ""} of ${applications}.`,
    ...missing,
    ...section("Not carried over, or to be checked:", notes.lines),
    ...(from ? ["", `Carillon takes every instant from ${from}. Stop XXL-JOB's admin just before that.`] : []),
  ];
  return { jobs, report: `${lines.join("\n")}\n` };
}
