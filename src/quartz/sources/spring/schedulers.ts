/** Reads what each SchedulerFactoryBean schedules, itself or through a SchedulerAccessorBean, and its settings. */
import type { Setting } from "../../../files/properties.js";
import {
  type Definitions,
  type HostZone,
  idOf,
  type Key,
  type ImportNote,
  orLeaveOut,
  QUARTZ_GROUP,
  type QuartzJob,
  type QuartzTrigger,
} from "../../model.js";
import type { Locations } from "../locations.js";
import type { SpringSettings } from "../settings.js";
import { booleanOf, integerOf } from "../values.js";
import type { Element } from "../xml.js";
import { type Bean, type Beans, namesOf, referenceTo } from "./beans.js";
import { readCalendars } from "./calendars.js";
import { filesAt, locationsIn } from "./context.js";
import {
  isJobClass,
  isTriggerClass,
  noteOwnClass,
  otherProperties,
  readJob,
  readTrigger,
  textIn,
} from "./definitions.js";

export interface SpringScheduler extends Definitions {
  /** Undefined if the files list jobs and lack the bean of their scheduler. */
  settings: SpringSettings | undefined;
  /** The files from which it takes properties, and those from which it takes jobs. */
  propertyFiles: string[];
  jobFiles: string[];
}

const JOB_FILES = ["jobSchedulingDataLocation", "jobSchedulingDataLocations"];
const ACCESSOR = [...JOB_FILES, "triggers", "jobDetails", "calendars", "schedulerName", "scheduler"];
const SCHEDULER = [...ACCESSOR, "configLocation", "quartzProperties", "dataSource", "autoStartup", "startupDelay"];

function readSettings(beans: Beans, scheduler: Bean, locations: Locations): [SpringSettings, string[]] {
  const { properties, id } = scheduler;
  const written = locationsIn(beans, scheduler, "configLocation");
  let inline = properties.get("quartzProperties");
  const holder = inline && beans.resolve(inline);
  if (holder?.attributes.location) written.push({ value: holder.attributes.location, where: holder.where });
  if (holder?.name === "bean") {
    written.push(...locationsIn(beans, beans.bean(holder), "location", "locations"));
    inline = beans.bean(holder).properties.get("properties");
  }
  const files = written.map((location) => filesAt(beans, locations, location));
  // Filled on first use, so that an unfilled password stops nothing that does not need it.
  const lazily = (value: Element): Setting => ({
    where: value.where,
    get value() {
      return beans.text(value)?.value ?? "";
    },
  });
  const dataSource = properties.get("dataSource");
  const settings: SpringSettings = {
    properties: new Map(beans.entries(inline).map(([key, value]) => [key, lazily(value)])),
    lacksFile: files.some(({ length }) => length === 0) || (holder?.name === "bean" && !inline && files.length === 0),
    name: textIn(beans, scheduler, "schedulerName")?.value,
    beanName: id,
    hasOwnThreads: properties.has("taskExecutor"),
    autoStartup: booleanOf(textIn(beans, scheduler, "autoStartup")),
    startupDelay: integerOf(textIn(beans, scheduler, "startupDelay")),
    dataSource:
      dataSource &&
      (() => {
        const isBean = beans.isDefined(dataSource) && beans.resolve(dataSource).name === "bean";
        const source = isBean ? beans.bean(dataSource).properties : undefined;
        const first = (...names: string[]): Setting | undefined =>
          beans.text(names.map((name) => source?.get(name)).find(Boolean));
        return { url: first("url", "jdbcUrl"), user: first("username", "user"), password: first("password") };
      }),
  };
  return [settings, files.flat()];
}

/** Gives a scheduler what Spring's `autowire` would. By name, it gets the application's `dataSource` unasked. */
function autowired(beans: Beans, bean: Bean, jobs: Bean[], triggers: Bean[]): Bean {
  const { attributes, where } = bean.element;
  const listOf = (all: Bean[]): Element => ({
    ...bean.element,
    name: "list",
    children: all.map((each) => each.element),
  });
  const found: [string, Element][] = [];
  if (attributes.autowire === "byType") {
    found.push(["jobDetails", listOf(jobs)], ["triggers", listOf(triggers)]);
    const [dataSource] = beans.ofClass((name) => name.endsWith("DataSource"));
    if (dataSource) found.push(["dataSource", dataSource.element]);
  } else if (attributes.autowire === "byName") {
    for (const name of ["jobDetails", "triggers", "calendars", "dataSource"]) {
      if (beans.find(name)) found.push([name, referenceTo(name, where)]);
    }
  }
  return { ...bean, properties: new Map([...found, ...bean.properties]) };
}

/** Each scheduler, followed by the accessors that add to it. Accessors of a scheduler that these files lack come last. */
function withAccessors(beans: Beans, schedulers: Bean[]): Map<Bean | undefined, Bean[]> {
  const listers = new Map<Bean | undefined, Bean[]>(schedulers.map((bean) => [bean, [bean]]));
  for (const accessor of beans.ofClass((name) => name.endsWith("SchedulerAccessorBean"))) {
    const reference = accessor.properties.get("scheduler");
    const name = textIn(beans, accessor, "schedulerName")?.value;
    const scheduler = schedulers.find((bean) => {
      if (reference) return beans.isDefined(reference) && beans.resolve(reference) === bean.element;
      return schedulers.length === 1 || name === (textIn(beans, bean, "schedulerName")?.value ?? bean.id);
    });
    listers.set(scheduler, [...(listers.get(scheduler) ?? []), accessor]);
  }
  return listers;
}

const isNamed = ({ id, properties }: Bean): boolean => id !== undefined || properties.has("name");
const subject = ({ element }: Bean): string => `${element.where}: bean ${namesOf(element)[0] ?? "without a name"}`;

/** Makes the names that stand in for those of inner beans differ. */
function keepApart(definition: Key, bean: Bean, taken: Set<string>): void {
  const { name } = definition;
  for (let n = 2; !isNamed(bean) && taken.has(idOf(definition)); n++) definition.name = `${name}-${n}`;
  taken.add(idOf(definition));
}

/** Reads one scheduler's jobs and triggers, and adds the element of each to `listed`. */
function readListed(
  beans: Beans,
  wanted: { jobs: Bean[]; triggers: Bean[] },
  hostZone: HostZone,
  listed: Set<Element>,
): Omit<Definitions, "calendars"> {
  const named = (isWanted: (className: string) => boolean): Set<string> =>
    new Set(beans.ofClass(isWanted).map(({ id = "" }) => idOf({ group: QUARTZ_GROUP, name: id })));
  const [jobNames, triggerNames] = [named(isJobClass), named(isTriggerClass)];
  const notes: ImportNote[] = [];
  const jobs = new Map<Element, QuartzJob>();
  const triggers = new Map<Element, QuartzTrigger | undefined>();
  const jobOf = (bean: Bean): QuartzJob => {
    let job = jobs.get(bean.element);
    listed.add(bean.element);
    if (!job) {
      jobs.set(bean.element, (job = { ...readJob(beans, bean), unnamed: !isNamed(bean) }));
      keepApart(job, bean, jobNames);
    }
    return job;
  };
  const attempt = <T>(bean: Bean, read: () => T): T | undefined => orLeaveOut(notes, subject(bean), undefined, read);

  for (const bean of wanted.jobs) attempt(bean, () => jobOf(bean));
  for (const bean of wanted.triggers) {
    if (triggers.has(bean.element)) continue;
    const trigger = attempt(bean, () => readTrigger(beans, bean, hostZone, jobOf));
    if (trigger) keepApart(trigger, bean, triggerNames);
    triggers.set(bean.element, trigger);
    listed.add(bean.element);
  }
  return { jobs: [...jobs.values()], triggers: [...triggers.values()].flatMap((each) => each ?? []), notes };
}

export function readSchedulers(beans: Beans, locations: Locations, hostZone: HostZone): SpringScheduler[] {
  const [allJobs, allTriggers] = [beans.ofClass(isJobClass), beans.ofClass(isTriggerClass)];
  const listed = new Set<Element>();
  const factories = beans.ofClass((name) => name.endsWith("SchedulerFactoryBean"));
  const listers = withAccessors(
    beans,
    factories.map((bean) => autowired(beans, bean, allJobs, allTriggers)),
  );
  if (listers.size === 0) {
    if (allJobs.length + allTriggers.length === 0) return [];
    beans.notes.push({ text: "the Spring files have no SchedulerFactoryBean, so every trigger in them is taken" });
    const found = readListed(beans, { jobs: allJobs, triggers: allTriggers }, hostZone, listed);
    return [{ ...found, calendars: new Map(), settings: undefined, propertyFiles: [], jobFiles: [] }];
  }

  const schedulers = [...listers].map(([scheduler, all]): SpringScheduler => {
    const items = (name: string): Bean[] =>
      all.flatMap(({ properties }) => beans.list(properties.get(name))).map((item) => beans.bean(item));
    const found = readListed(beans, { jobs: items("jobDetails"), triggers: items("triggers") }, hostZone, listed);
    for (const bean of all) {
      const remarks = [...noteOwnClass(bean), ...otherProperties(bean, bean === scheduler ? SCHEDULER : ACCESSOR)];
      found.notes.push(...remarks.map((text) => ({ text: `${bean.element.where}: scheduler: ${text}` })));
    }
    const entries = all.flatMap(({ properties }) => beans.entries(properties.get("calendars")));
    const [settings, propertyFiles = []] = scheduler ? readSettings(beans, scheduler, locations) : [];
    const jobFiles = all
      .flatMap((bean) => locationsIn(beans, bean, ...JOB_FILES))
      .flatMap((location) => filesAt(beans, locations, location));
    return { ...found, calendars: readCalendars(beans, entries, found.notes), settings, propertyFiles, jobFiles };
  });
  for (const bean of [...allJobs, ...allTriggers].filter(({ element }) => !listed.has(element))) {
    beans.notes.push({ text: `${subject(bean)} is left out: no scheduler in these files lists it` });
  }
  return schedulers;
}
