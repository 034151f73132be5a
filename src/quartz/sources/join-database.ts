/** Pairs the schedulers of a database with those of files. */
import { type Definitions, idOf, type Key, labelOf, type ImportNote } from "../model.js";
import type { QuartzDatabase } from "./database.js";
import type { SchedulerInFiles } from "./scheduler-files.js";
import { chooseOne } from "./tables.js";

/** The database is what Quartz runs. Files add only the jobs that it lacks, and the method behind Spring's own class. */
function addFiles(database: Definitions, files: Definitions): Definitions {
  const notes = [...files.notes, ...database.notes];
  const leaveOut = (kind: string, each: Key & { where: string }, group: string, why: string): void => {
    notes.push({ group, text: `${each.where}: ${kind} ${labelOf(each)} is left out: ${why}` });
  };
  const extra = new Map(files.jobs.map((job) => [idOf(job), job]));
  const jobs = database.jobs.map((job) => {
    const twin = extra.get(idOf(job));
    extra.delete(idOf(job));
    if (!twin?.method) return job;
    return { ...job, className: twin.className, method: twin.method, bean: twin.bean, isStatic: twin.isStatic };
  });
  for (const job of extra.values()) {
    if (job.unnamed) {
      leaveOut("job", job, job.group, "it has no name by which to tell whether the database holds it too");
      extra.delete(idOf(job));
    } else jobs.push({ ...job, notes: [...job.notes, "it is in the files, but not in the database"] });
  }

  const stored = new Set(database.triggers.map(idOf));
  const triggers = [...database.triggers];
  for (const trigger of files.triggers) {
    if (extra.has(idOf(trigger.job))) triggers.push(trigger);
    else if (!stored.has(idOf(trigger)))
      leaveOut("trigger", trigger, trigger.job.group, "its job is taken from the database");
  }
  return { jobs, triggers, calendars: new Map([...files.calendars, ...database.calendars]), notes };
}

/** Files that name their schedulers choose those, since other applications may share the tables. Otherwise all are read. */
export function joinDatabase(
  { label, schedulers: stored }: QuartzDatabase,
  inFiles: SchedulerInFiles[],
  asked: string | undefined,
  notes: ImportNote[],
): SchedulerInFiles[] {
  const names = [...stored.keys()];
  const choose = (name: string | undefined): string => chooseOne(label, "scheduler", "--scheduler-name", names, name);
  const join = (files: SchedulerInFiles, name: string): SchedulerInFiles => ({
    ...addFiles(stored.get(name)!, files),
    name,
    settings: { ...files.settings, schedulerName: name },
  });

  const [first] = inFiles as [SchedulerInFiles];
  const isStored = ({ name }: SchedulerInFiles): boolean => name !== undefined && stored.has(name);
  let joined: SchedulerInFiles[];
  if (asked !== undefined) return [join(first, choose(asked))];
  if (inFiles.some(isStored)) joined = inFiles.map((each) => (isStored(each) ? join(each, each.name!) : each));
  else if (inFiles.length > 1) {
    // No name says which of them the database belongs to, and a job that both hold must not be imported twice.
    return [join(first, chooseOne(label, "scheduler", "--scheduler-name", names, first.name ?? ""))];
  } else if (first.jobs.length > 0 || first.settings.schedulerName !== undefined) {
    joined = [join(first, choose(first.settings.schedulerName))];
  } else joined = names.map((name) => join(first, name));

  for (const name of names.filter((each) => !joined.some((scheduler) => scheduler.name === each))) {
    notes.push({
      text: `${label}: its scheduler "${name}" is left out, as the files describe another; see --scheduler-name`,
    });
  }
  return joined;
}
