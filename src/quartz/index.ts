import { z } from "zod";
import { readCutover } from "../importing/cutover.js";
import { section } from "../importing/report.js";
import { CarillonError } from "../model/errors.js";
import { DEFAULT_GROUP, DEFAULT_POOL, nameSchema } from "../model/fields.js";
import type { JobInput } from "../model/job.js";
import type { JobsFile } from "../model/jobs-file.js";
import { atField, validate } from "../model/validate.js";
import { type Clock, SystemClock } from "../runtime/clock.js";
import { findZone } from "../time/zone-names.js";
import { convert } from "./convert.js";
import { cutoverAdvice } from "./cutover.js";
import { environmentOf } from "./environment.js";
import type { HostZone } from "./model.js";
import { formatReport } from "./report.js";
import { readSources } from "./sources/index.js";
import { tasksFile } from "./tasks-file.js";

export interface ImportOptions {
  /** The zone of Quartz's host. */
  zone?: string | undefined;
  executor?: string | undefined;
  cutover?: string | undefined;
  groups?: string[] | undefined;
  profiles?: string[] | undefined;
  tablePrefix?: string | undefined;
  schedulerName?: string | undefined;
  clock?: Pick<Clock, "now">;
}

export interface Imported {
  file: JobsFile & { jobs: JobInput[] };
  report: string;
  /** Quartz's settings, as Carillon's environment variables. */
  environment: Record<string, string>;
  /** TypeScript with each task, which calls the Java adapter or is a stub. */
  tasks: string;
}

/** Reads a Quartz database's URL, Quartz or Spring XML, and .properties or YAML files. It writes to none of them. */
export async function importQuartz(locations: string[], options: ImportOptions = {}): Promise<Imported> {
  const { zone, executor: pool = DEFAULT_POOL, groups = [], profiles = [], clock = new SystemClock() } = options;
  atField(["--zone"], () => findZone(zone));
  validate(z.object({ "--executor": nameSchema }), { "--executor": pool });
  const hostZone: HostZone = (what) => {
    if (zone !== undefined) return zone;
    const advice = "so Quartz reads it in its host's; say which that is with --zone, such as --zone Europe/Berlin";
    throw new CarillonError("invalid", `${what} has no time zone, ${advice}`);
  };
  const cutover = options.cutover === undefined ? undefined : readCutover(options.cutover, zone);

  const sources = await readSources(locations, { ...options, profiles, hostZone });
  const now = clock.now();
  const conversion = convert(sources, groups, { now, cutover, pool, hostZone });
  if (conversion.jobs.length === 0) {
    const advice =
      "no job was found to import; one that only code schedules is in no file, but Quartz's database has it";
    const notes = conversion.notes.map(({ text }) => text);
    throw new CarillonError("invalid", [advice, ...section("What was met on the way:", notes)].join("\n"));
  }
  const schedulers = sources.schedulers.filter(({ jobs }) => jobs.length > 0);
  if (schedulers.length > 1) {
    const counts = schedulers.map(({ name = "one without a name", jobs }) => `${name} (${jobs.length})`).join(", ");
    conversion.notes.unshift({
      text: `the jobs are those of several schedulers: ${counts}; --scheduler-name takes one`,
    });
  }
  const environment = environmentOf(schedulers.map(({ settings }) => settings));
  const variables = Object.entries(environment).map(([name, value]) => `${name}=${value}`);
  if (variables.length > 0) {
    conversion.notes.push({
      text: `settings go in the environment, and --env-out writes them: ${variables.join(" ")}`,
    });
  }

  const triggers = conversion.jobs.flatMap((job) => job.triggers);
  const handover =
    cutover === undefined ? undefined : { at: cutover, advice: cutoverAdvice(triggers, sources.tables, cutover, now) };
  const jobs = conversion.jobs.map(({ job }) => ({
    ...job,
    group: job.group === DEFAULT_GROUP ? undefined : job.group,
  }));
  return {
    file: { calendars: conversion.calendars, jobs },
    report: formatReport(conversion, handover),
    environment,
    tasks: tasksFile(conversion.jobs),
  };
}
