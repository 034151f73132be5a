/** Gives each scheduler in the files its own jobs and settings. */
import { faultAt } from "../../files/text.js";
import { type Definitions, type HostZone, idOf, type Key, labelOf, noDefinitions, type ImportNote } from "../model.js";
import { type Configuration, isConfiguration, overlaid } from "./configuration.js";
import { isJobXml, readJobXml } from "./job-xml.js";
import { fileOf, type Locations } from "./locations.js";
import { readSettings, type Settings } from "./settings.js";
import { bootLogin, noteIdleSettings, readBoot } from "./spring/boot.js";
import { loadContext, readPropertiesIn } from "./spring/context.js";
import { readScheduledTasks } from "./spring/scheduled-tasks.js";
import { readSchedulers, type SpringScheduler } from "./spring/schedulers.js";
import { type Element, readXml } from "./xml.js";

export interface SchedulerInFiles extends Definitions {
  name: string | undefined;
  settings: Settings;
}

/** Of two definitions with one key the later wins, as in Quartz. */
function lastOfEach<T extends Key & { where: string }>(kind: string, definitions: T[], notes: ImportNote[]): T[] {
  const byKey = new Map<string, T>();
  for (const each of definitions) {
    const earlier = byKey.get(idOf(each));
    if (earlier)
      notes.push({ text: `${earlier.where}: ${kind} ${labelOf(each)} is replaced by the one at ${each.where}` });
    byKey.set(idOf(each), each);
  }
  return [...byKey.values()];
}

function merge(parts: Definitions[]): Definitions {
  const notes = parts.flatMap((part) => part.notes);
  const [jobs, triggers] = [parts.flatMap((part) => part.jobs), parts.flatMap((part) => part.triggers)];
  return {
    jobs: lastOfEach("job", jobs, notes),
    triggers: lastOfEach("trigger", triggers, notes),
    calendars: new Map(parts.flatMap((part) => [...part.calendars])),
    notes,
  };
}

async function readKnownXml(path: string): Promise<Element> {
  const root = await readXml(path);
  if (root.name === "beans" || isJobXml(root)) return root;
  throw faultAt(
    root.where,
    `<${root.name}> is neither Spring's <beans> nor Quartz's <job-scheduling-data> or <quartz>`,
  );
}

/** There is always a scheduler, if only to hold the settings with which a database is read. */
export async function readFiles(
  locations: Locations,
  { files, profiles }: Configuration,
  hostZone: HostZone,
  notes: ImportNote[],
): Promise<{ schedulers: SchedulerInFiles[]; scheduledTasks: Definitions }> {
  const roots: Element[] = [];
  for (const path of locations.given.filter((each) => !isConfiguration(each))) roots.push(await readKnownXml(path));
  const placeholders = overlaid(files.values());
  const springRoots = roots.filter((root) => !isJobXml(root));
  const beans = await loadContext(springRoots, { locations, placeholders, profiles, notes });
  const springs = readSchedulers(beans, locations, hostZone);
  const plain: SpringScheduler = { ...noDefinitions(), settings: undefined, propertyFiles: [], jobFiles: [] };
  if (springs.length === 0) springs.push(plain);
  if (springs.every(({ settings }) => settings)) noteIdleSettings(placeholders, notes);

  // A file that one scheduler loads is not another's. One that none loads was given for all of them.
  const claimed = new Set(springs.flatMap(({ propertyFiles }) => propertyFiles));
  const described = [];
  for (const spring of springs) {
    const given = [...files].filter(([path]) => !claimed.has(path) || spring.propertyFiles.includes(path));
    const properties = overlaid([await readPropertiesIn(spring.propertyFiles), ...given.map(([, each]) => each)]);
    const factory = spring.settings ?? readBoot(placeholders, notes);
    const settings = readSettings(properties, factory, () => bootLogin(placeholders, notes));
    const jobFiles = [...spring.jobFiles, ...settings.jobFiles.flatMap((location) => locations.find(location))];
    described.push({ spring, settings, jobFiles });
  }

  const loaded = new Set(described.flatMap(({ jobFiles }) => jobFiles));
  const unclaimed = roots.filter((root) => isJobXml(root) && !loaded.has(fileOf(root.where)));
  const schedulers: SchedulerInFiles[] = [];
  for (const { spring, settings, jobFiles } of described) {
    const jobRoots = schedulers.length === 0 ? [...unclaimed] : [];
    for (const path of new Set(jobFiles)) jobRoots.push(await readXml(path));
    const definitions = merge([...jobRoots.map((root) => readJobXml(root, hostZone)), spring]);
    definitions.notes.push(...settings.notes);
    schedulers.push({ ...definitions, name: settings.schedulerName ?? settings.beanName, settings });
  }
  return { schedulers, scheduledTasks: readScheduledTasks(beans) };
}
