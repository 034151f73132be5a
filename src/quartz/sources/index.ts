/** Tells the kinds of source apart, reads each, and joins what they hold. */
import { basename } from "node:path";
import { type Properties, readProperties } from "../../files/properties.js";
import { faultAt, readBytes } from "../../files/text.js";
import { CarillonError } from "../../model/errors.js";
import { type Definitions, type HostZone, idOf, type Key, labelOf, type Note } from "../model.js";
import { type DatabaseAddress, isUrl, parseAddress } from "./connection.js";
import { type Database, readDatabase } from "./database.js";
import { readJobXml } from "./job-xml.js";
import { readSettings, type Settings } from "./settings.js";
import { readSpring } from "./spring.js";
import type { TableChoice } from "./tables.js";
import { type Element, readXml } from "./xml.js";

export interface Sources extends Definitions {
  settings: Settings;
  database: Database | undefined;
}

export interface SourceOptions extends TableChoice {
  profiles: string[];
  hostZone: HostZone;
}

async function readAllProperties(paths: string[], notes: Note[]): Promise<Properties> {
  const all: Properties = new Map();
  for (const path of paths) {
    const properties = await readProperties(path);
    if (properties.size === 0) notes.push({ text: `${path} sets nothing` });
    for (const [key, setting] of properties) {
      const earlier = all.get(key);
      if (earlier) notes.push({ text: `${earlier.where}: ${key} is set again at ${setting.where}, which wins` });
      all.set(key, setting);
    }
  }
  return all;
}

/** Of two definitions with one key the later wins, as in Quartz. */
function lastOfEach<T extends Key & { where: string }>(kind: string, definitions: T[], notes: Note[]): T[] {
  const byKey = new Map<string, T>();
  for (const each of definitions) {
    const earlier = byKey.get(idOf(each));
    if (earlier)
      notes.push({ text: `${earlier.where}: ${kind} ${labelOf(each)} is replaced by the one at ${each.where}` });
    byKey.set(idOf(each), each);
  }
  return [...byKey.values()];
}

/** The database that the settings name is read only if nothing else defines jobs: files must work far from it too. */
function addressIn({ database }: Settings, hasJobs: boolean, notes: Note[]): DatabaseAddress | undefined {
  if (!database) return undefined;
  const address = hasJobs ? undefined : database();
  if (!address && !hasJobs) {
    throw new CarillonError("invalid", "the settings do not give the database's URL; add it to the sources");
  }
  const text = "Quartz's database was not read; add its URL to the sources for pauses, progress and jobs made in code";
  if (!address) notes.push({ text });
  return address;
}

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
    return twin?.method ? { ...job, className: twin.className, method: twin.method } : job;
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
  return { jobs, triggers, notes };
}

export async function readSources(sources: string[], options: SourceOptions): Promise<Sources> {
  const [url, secondUrl] = sources.filter(isUrl);
  if (secondUrl) throw new CarillonError("invalid", "import one database at a time");
  const paths = [...new Set(sources)].filter((source) => source !== url);
  const isProperties = (path: string): boolean => /\.properties$/i.test(path);
  const given = new Set(paths.map((path) => basename(path)));
  const notes: Note[] = [];
  const placeholders = await readAllProperties(paths.filter(isProperties), notes);

  const parts: Definitions[] = [];
  const springRoots: Element[] = [];
  for (const path of paths.filter((each) => !isProperties(each))) {
    const root = readXml(path, await readBytes(path));
    if (root.name === "beans") springRoots.push(root);
    else if (root.name === "job-scheduling-data") parts.push(readJobXml(root, options.hostZone));
    else throw faultAt(root.where, `<${root.name}> is neither Spring's <beans> nor Quartz's <job-scheduling-data>`);
  }
  const spring = readSpring(springRoots, { ...options, placeholders, given });
  parts.push(spring);
  const settings = readSettings(placeholders, spring.settings, given);

  const hasJobs = parts.some(({ jobs, triggers }) => jobs.length + triggers.length > 0);
  const address = url ? parseAddress(url, "the database") : addressIn(settings, hasJobs, notes);
  const database =
    address &&
    (await readDatabase(address, {
      tablePrefix: options.tablePrefix ?? settings.tablePrefix,
      schedulerName: options.schedulerName ?? settings.schedulerName,
      likelyName: settings.beanName,
    }));

  const jobs = lastOfEach(
    "job",
    parts.flatMap((part) => part.jobs),
    notes,
  );
  const triggers = lastOfEach(
    "trigger",
    parts.flatMap((part) => part.triggers),
    notes,
  );
  notes.push(...settings.notes);
  const allNotes = [notes, ...parts.map((part) => part.notes)].flat();
  const inFiles = { jobs, triggers, notes: allNotes };
  return { ...(database ? addFiles(database, inFiles) : inFiles), settings, database };
}
