/** Reads quartz.properties, and what Spring's SchedulerFactoryBean lays over it. */
import type { Properties, Setting } from "../../files/properties.js";
import { faultAt } from "../../files/text.js";
import { suggest } from "../../model/validate.js";
import type { ImportNote } from "../model.js";
import { type DatabaseAddress, parseAddress } from "../../importing/connection.js";
import { integerOf } from "./values.js";

export type Login = Record<"url" | "user" | "password", Setting | undefined>;

export interface SpringSettings {
  properties: Properties;
  /** It takes more properties from a file that was not found. */
  lacksFile: boolean;
  name: string | undefined;
  beanName: string | undefined;
  hasOwnThreads: boolean;
  autoStartup: boolean | undefined;
  /** Seconds. */
  startupDelay: number | undefined;
  dataSource: (() => Login) | undefined;
}

export interface Settings {
  /** The name that was set, and the one that Spring's bean gives otherwise. */
  schedulerName: string | undefined;
  beanName: string | undefined;
  threads: number | undefined;
  /** Milliseconds. */
  misfireThreshold: number | undefined;
  startDelay: number | undefined;
  autoStartup: boolean | undefined;
  tablePrefix: string | undefined;
  /** Set if Quartz keeps its jobs in a database. Gives undefined if only the application knows which. */
  database: (() => DatabaseAddress | undefined) | undefined;
  /** The job files that Quartz's plug-in loads. */
  jobFiles: Setting[];
  notes: ImportNote[];
}

const PREFIX = "org.quartz.";
const KEYS = {
  name: "scheduler.instanceName",
  threads: "threadPool.threadCount",
  threshold: "jobStore.misfireThreshold",
  store: "jobStore.class",
  dataSource: "jobStore.dataSource",
  tablePrefix: "jobStore.tablePrefix",
};
/** RAMJobStore's own default, which holds whenever Quartz is given any properties that do not set one. */
const RAM_THRESHOLD = 5000;
const JDBC_THRESHOLD = 60_000;
const SPRING_THREADS = 10;

const isJobFiles = (key: string): boolean => /^plugin\..*\.fileNames?$/.test(key);

function quartzKeys(properties: Properties): Properties {
  return new Map(
    [...properties].flatMap(([key, each]) => (key.startsWith(PREFIX) ? [[key.slice(PREFIX.length), each]] : [])),
  );
}

function noteUnused(properties: Properties): ImportNote[] {
  const used = Object.values(KEYS);
  const unset = used.filter((key) => !properties.has(key));
  const unused: string[] = [];
  for (const [key, setting] of properties) {
    if (used.includes(key) || key.startsWith("dataSource.") || isJobFiles(key)) continue;
    // Keys share their first word, so only the last can show a slip.
    const section = key.slice(0, key.lastIndexOf(".") + 1);
    const peers = unset.filter((each) => each.startsWith(section) && Math.abs(each.length - key.length) <= 1);
    const hint =
      section &&
      suggest(
        key.slice(section.length),
        peers.map((each) => each.slice(section.length)),
      );
    if (hint) throw faultAt(setting.where, `unknown key ${PREFIX}${key}${hint}`);
    unused.push(key);
  }
  return unused.length > 0 ? [{ text: `settings of ${PREFIX}* that are not carried over: ${unused.join(", ")}` }] : [];
}

/** `applicationLogin` gives the data source of the application, for a scheduler that names none. */
export function readSettings(
  files: Properties,
  spring: SpringSettings | undefined,
  applicationLogin: () => Login,
): Settings {
  const fromFiles = quartzKeys(files);
  const properties = new Map([...fromFiles, ...quartzKeys(spring?.properties ?? new Map())]);
  const setting = (key: string): Setting | undefined => (properties.get(key)?.value ? properties.get(key) : undefined);
  const count = (found: Setting | undefined): number | undefined => {
    const value = integerOf(found);
    if (value !== undefined && value < 1) throw faultAt(found!.where, `${value} must be more than zero`);
    return value;
  };

  const source = setting(KEYS.dataSource)?.value;
  const store = setting(KEYS.store)?.value;
  const inDatabase =
    spring?.dataSource !== undefined || (store ? !store.endsWith("RAMJobStore") : source !== undefined);
  const database = (): DatabaseAddress | undefined => {
    const part = (name: string): Setting | undefined => setting(`dataSource.${source}.${name}`);
    const own: Login = { url: part("URL") ?? part("url"), user: part("user"), password: part("password") };
    // Spring's data source reaches Quartz only through Spring's own job store.
    const usesOwn = own.url && (!spring?.dataSource || (store && !store.endsWith("LocalDataSourceJobStore")));
    const { url, user, password } = usesOwn ? own : (spring?.dataSource ?? applicationLogin)();
    return (
      url && parseAddress(url.value, `${url.where}: the data source`, { user: user?.value, password: password?.value })
    );
  };

  // Defaults can be told only when all of the scheduler's properties are at hand.
  const complete = spring ? !spring.lacksFile || fromFiles.size > 0 : fromFiles.size > 0;
  const springThreads = spring && complete && !spring.hasOwnThreads ? SPRING_THREADS : undefined;
  const defaultThreshold = inDatabase ? JDBC_THRESHOLD : RAM_THRESHOLD;
  return {
    schedulerName: spring?.name ?? setting(KEYS.name)?.value,
    beanName: spring?.beanName,
    threads: count(setting(KEYS.threads)) ?? springThreads,
    misfireThreshold: count(setting(KEYS.threshold)) ?? (complete ? defaultThreshold : undefined),
    startDelay: spring?.startupDelay ? Math.max(0, spring.startupDelay) * 1000 : undefined,
    autoStartup: spring?.autoStartup,
    tablePrefix: setting(KEYS.tablePrefix)?.value,
    database: inDatabase ? database : undefined,
    jobFiles: [...properties].flatMap(([key, each]) => (isJobFiles(key) ? each : [])),
    notes: noteUnused(properties),
  };
}
