/** Reads what one SchedulerFactoryBean schedules, and its settings. */
import { basename } from "node:path";
import type { Properties, Setting } from "../../files/properties.js";
import {
  type Definitions,
  type HostZone,
  idOf,
  type Key,
  type Note,
  orLeaveOut,
  QUARTZ_GROUP,
  type QuartzJob,
  type QuartzTrigger,
} from "../model.js";
import { type Bean, Beans, namesOf } from "./beans.js";
import type { SpringSettings } from "./settings.js";
import { isJobClass, isTriggerClass, otherProperties, readJob, readTrigger, textIn } from "./spring-definitions.js";
import { chooseOne } from "./tables.js";
import { booleanOf, integerOf } from "./values.js";
import type { Element } from "./xml.js";

export interface SpringContext {
  placeholders: Properties;
  profiles: string[];
  schedulerName?: string | undefined;
  /** The base names of all the files that were given. */
  given: Set<string>;
  hostZone: HostZone;
}

const FILE_PROPERTIES = ["configLocation", "jobSchedulingDataLocation", "jobSchedulingDataLocations"];
const SCHEDULER = [
  ...FILE_PROPERTIES,
  "triggers",
  "jobDetails",
  "schedulerName",
  "quartzProperties",
  "dataSource",
  "autoStartup",
  "startupDelay",
];

/** Notes each file that Spring would load and the import was not given. */
function noteMissingFiles(beans: Beans, scheduler: Bean | undefined, given: Set<string>): void {
  const locations = FILE_PROPERTIES.flatMap((name) => beans.list(scheduler?.properties.get(name)));
  const imports = beans.elements.filter(({ name }) => name === "import");
  for (const { attributes, text, where } of [...locations, ...imports]) {
    for (const location of (attributes.resource ?? text).split(",").map((each) => each.trim())) {
      if (given.has(basename(location.replace(/^classpath\*?:/, "")))) continue;
      beans.notes.push({ text: `${where}: ${location} was not read; add it to the sources if it concerns Quartz` });
    }
  }
}

/** Placeholders that the XML itself sets yield to those of files, as they do in Spring. */
function addInlinePlaceholders(beans: Beans, placeholders: Properties): void {
  for (const { properties } of beans.ofClass((name) => name.endsWith("PlaceholderConfigurer"))) {
    const inline = properties.get("properties");
    if (inline?.name !== "props" && inline?.name !== "value") continue;
    const overrides = booleanOf(beans.text(properties.get("localOverride")));
    for (const [key, { text, where }] of beans.entries(inline)) {
      if (overrides || !placeholders.has(key)) placeholders.set(key, { value: text, where });
    }
  }
}

function readSettings(beans: Beans, scheduler: Bean): SpringSettings {
  const { properties, id } = scheduler;
  const quartzProperties = properties.get("quartzProperties");
  const loadsFile = quartzProperties && beans.resolve(quartzProperties).name === "bean";
  // Filled on first use, so that an unfilled password stops nothing that does not need it.
  const lazily = (value: Element): Setting => ({
    where: value.where,
    get value() {
      return beans.text(value)?.value ?? "";
    },
  });
  const dataSource = properties.get("dataSource");
  return {
    properties: new Map((loadsFile ? [] : beans.entries(quartzProperties)).map(([key, value]) => [key, lazily(value)])),
    loadsFile: Boolean(
      loadsFile ||
      properties.has("configLocation") ||
      (quartzProperties && beans.resolve(quartzProperties).attributes.location),
    ),
    name: textIn(beans, scheduler, "schedulerName")?.value,
    beanName: id,
    hasOwnThreads: properties.has("taskExecutor"),
    autoStartup: booleanOf(textIn(beans, scheduler, "autoStartup")),
    startupDelay: integerOf(textIn(beans, scheduler, "startupDelay")),
    dataSource:
      dataSource &&
      (() => {
        const { properties: source } = beans.bean(dataSource);
        const first = (...names: string[]): Setting | undefined =>
          beans.text(names.map((n) => source.get(n)).find(Boolean));
        return { url: first("url", "jdbcUrl"), user: first("username", "user"), password: first("password") };
      }),
  };
}

function chooseScheduler(beans: Beans, asked: string | undefined): Bean | undefined {
  const all = beans.ofClass((name) => name.endsWith("SchedulerFactoryBean"));
  if (all.length <= 1) return all[0];
  const names = all.map((bean, i) => textIn(beans, bean, "schedulerName")?.value ?? bean.id ?? `#${i}`);
  const name = chooseOne(all[0]!.element.where, "scheduler", "--scheduler-name", names, asked);
  return all[names.indexOf(name)];
}

const isNamed = ({ id, properties }: Bean): boolean => id !== undefined || properties.has("name");

/** Makes the names that stand in for those of inner beans differ. */
function keepApart(definition: Key, bean: Bean, taken: Set<string>): void {
  const { name } = definition;
  for (let n = 2; !isNamed(bean) && taken.has(idOf(definition)); n++) definition.name = `${name}-${n}`;
  taken.add(idOf(definition));
}

export function readSpring(roots: Element[], context: SpringContext): Definitions & { settings?: SpringSettings } {
  const notes: Note[] = [];
  const placeholders = new Map(context.placeholders);
  const beans = new Beans(roots, placeholders, context.profiles, notes);
  addInlinePlaceholders(beans, placeholders);
  const scheduler = chooseScheduler(beans, context.schedulerName);
  noteMissingFiles(beans, scheduler, context.given);

  const [allJobs, allTriggers] = [beans.ofClass(isJobClass), beans.ofClass(isTriggerClass)];
  const autowired = scheduler?.element.attributes.autowire === "byType";
  const listed = (name: string, all: Bean[]): Bean[] =>
    !scheduler || (autowired && !scheduler.properties.has(name))
      ? all
      : beans.list(scheduler.properties.get(name)).map((item) => beans.bean(item));

  const named = (all: Bean[]): Set<string> =>
    new Set(all.map(({ id = "" }) => idOf({ group: QUARTZ_GROUP, name: id })));
  const [jobNames, triggerNames] = [named(allJobs), named(allTriggers)];
  const jobs = new Map<Element, QuartzJob>();
  const jobOf = (bean: Bean): QuartzJob => {
    let job = jobs.get(bean.element);
    if (!job) {
      jobs.set(bean.element, (job = { ...readJob(beans, bean), unnamed: !isNamed(bean) }));
      keepApart(job, bean, jobNames);
    }
    return job;
  };
  const triggers = new Map<Element, QuartzTrigger | undefined>();
  const subject = ({ element }: Bean): string => `${element.where}: bean ${namesOf(element)[0] ?? "without a name"}`;
  const attempt = <T>(bean: Bean, read: () => T): T | undefined => orLeaveOut(notes, subject(bean), undefined, read);

  for (const bean of listed("jobDetails", allJobs)) attempt(bean, () => jobOf(bean));
  for (const bean of listed("triggers", allTriggers)) {
    if (triggers.has(bean.element)) continue;
    const trigger = attempt(bean, () => readTrigger(beans, bean, context.hostZone, jobOf));
    if (trigger) keepApart(trigger, bean, triggerNames);
    triggers.set(bean.element, trigger);
  }

  for (const bean of [...allJobs, ...allTriggers]) {
    if (!scheduler || jobs.has(bean.element) || triggers.has(bean.element)) continue;
    notes.push({ text: `${subject(bean)} is left out: the scheduler does not list it, so Quartz never runs it` });
  }
  for (const { name, where } of beans.elements) {
    if (name === "scheduled-tasks")
      notes.push({ text: `${where}: <task:scheduled-tasks> are not Quartz's, and are left out` });
  }
  const found = { jobs: [...jobs.values()], triggers: [...triggers.values()].flatMap((each) => each ?? []), notes };
  if (!scheduler) {
    if (jobs.size > 0)
      notes.push({ text: "the Spring files have no SchedulerFactoryBean, so every trigger in them is taken" });
    return found;
  }
  for (const text of otherProperties(scheduler, SCHEDULER))
    notes.push({ text: `${scheduler.element.where}: scheduler: ${text}` });
  return { ...found, settings: readSettings(beans, scheduler) };
}
