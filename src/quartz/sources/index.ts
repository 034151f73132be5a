/** Tells the kinds of source apart, reads each, and joins what they hold into schedulers. */
import { CarillonError } from "../../model/errors.js";
import type { Definitions, HostZone, ImportNote } from "../model.js";
import { readConfiguration } from "./configuration.js";
import { type DatabaseAddress, isUrl, parseAddress } from "../../importing/connection.js";
import { readDatabase } from "./database.js";
import { joinDatabase } from "./join-database.js";
import { Locations } from "./locations.js";
import { readFiles, type SchedulerInFiles } from "./scheduler-files.js";
import type { Settings } from "./settings.js";
import { chooseOne, type Tables } from "./tables.js";

export interface QuartzScheduler extends Definitions {
  /** Quartz's name for it, if the sources show that. */
  name: string | undefined;
  /** Undefined for Spring's own scheduler, which has none of Quartz's. */
  settings: Settings | undefined;
}

export interface Sources {
  schedulers: QuartzScheduler[];
  /** Set if a database was read. */
  tables: Tables | undefined;
  notes: ImportNote[];
}

export interface SourceOptions {
  tablePrefix?: string | undefined;
  schedulerName?: string | undefined;
  profiles: string[];
  hostZone: HostZone;
}

/** The database that the settings name is read only if no file defines jobs: files must work far from it too. */
function addressIn(schedulers: SchedulerInFiles[], notes: ImportNote[]): DatabaseAddress | undefined {
  const stored = schedulers.flatMap(({ settings }) => settings.database ?? []);
  if (stored.length === 0) return undefined;
  if (schedulers.some(({ jobs, triggers }) => jobs.length + triggers.length > 0)) {
    notes.push({
      text: "Quartz's database was not read; add its URL to the sources for pauses, progress and jobs made in code",
    });
    return undefined;
  }
  const addresses = stored.map((database) => database());
  if (new Set(addresses.map((each) => each?.label)).size > 1) {
    throw new CarillonError("invalid", "the schedulers have different databases; import each with --scheduler-name");
  }
  if (addresses[0]) return addresses[0];
  throw new CarillonError("invalid", "the settings do not give the database's URL; add it to the sources");
}

/** A lone scheduler is the one that was asked for, whatever its files call it, as code may give it another name. */
function chosen(schedulers: SchedulerInFiles[], asked: string | undefined): SchedulerInFiles[] {
  if (asked === undefined || schedulers.length === 1) return schedulers;
  const names = schedulers.map(({ name }, i) => name ?? `#${i}`);
  return [schedulers[names.indexOf(chooseOne("the files", "scheduler", "--scheduler-name", names, asked))]!];
}

export async function readSources(sources: string[], options: SourceOptions): Promise<Sources> {
  const [url, secondUrl] = sources.filter(isUrl);
  if (secondUrl) throw new CarillonError("invalid", "import one database at a time");
  const notes: ImportNote[] = [];
  const paths = sources.filter((source) => source !== url);
  const locations = new Locations(paths, notes);
  const configuration = await readConfiguration(locations, options.profiles, notes);
  const files = await readFiles(locations, configuration, options.hostZone, notes);
  if (locations.followed.length > 0) {
    notes.push({ text: `these files were read too, as others name them: ${locations.followed.join(", ")}` });
  }

  const { schedulerName } = options;
  const inFiles = chosen(files.schedulers, schedulerName);
  const own: QuartzScheduler[] = schedulerName
    ? []
    : [{ ...files.scheduledTasks, name: "spring", settings: undefined }];
  const address = url ? parseAddress(url, "the database") : addressIn(inFiles, notes);
  if (!address) return { schedulers: [...inFiles, ...own], tables: undefined, notes };

  const prefixes = new Set(inFiles.flatMap(({ settings }) => settings.tablePrefix ?? []));
  const tablePrefix = options.tablePrefix ?? (prefixes.size === 1 ? [...prefixes][0] : undefined);
  const database = await readDatabase(address, tablePrefix);
  const joined = joinDatabase(database, inFiles, schedulerName, notes);
  return { schedulers: [...joined, ...own], tables: database.tables, notes };
}
