/** Reads Quartz's job files: `<job-scheduling-data>` from 1.8 on, `<quartz>` before, and Quartz.NET's forms of both. */
import type { Setting } from "../../files/properties.js";
import { faultAt } from "../../files/text.js";
import { DEFAULT_PRIORITY } from "../../model/fields.js";
import { suggest } from "../../model/validate.js";
import { INTERVAL_UNITS } from "../../time/spec.js";
import { type CalendarInFile, calendarsInFiles, unfilledCalendar } from "../calendar-layers.js";
import {
  type DataMap,
  type Definitions,
  FOR_EVER,
  type HostZone,
  type Key,
  noDefinitions,
  QUARTZ_GROUP,
  type QuartzJob,
  type QuartzTrigger,
  type Timing,
} from "../model.js";
import { booleanOf, dotNetZoneOf, instantOf, integerOf, zoneOf } from "./values.js";
import { childNamed, childrenNamed, type Element } from "./xml.js";

const COMMON = ["name", "group", "description", "volatility", "volatile", "job-data-map"];
const JOB = [...COMMON, "job-class", "job-type", "job-listener-ref", "durability", "durable", "recover"];
const CALENDAR = ["name", "description", "base-calendar"];
const TRIGGER = [
  ...COMMON,
  "job-name",
  "job-group",
  "priority",
  "calendar-name",
  "misfire-instruction",
  "start-time",
  "start-time-seconds-in-future",
  "end-time",
  "trigger-listener-ref",
];
const INTERVAL = [...TRIGGER, "repeat-interval", "repeat-interval-unit"];

/** What each element may hold. Their order is not checked, as it changes no meaning. */
const CONTENTS = new Map(
  Object.entries({
    "job-scheduling-data": ["pre-processing-commands", "processing-directives", "schedule"],
    "processing-directives": [
      "overwrite-existing-data",
      "ignore-duplicates",
      "schedule-trigger-relative-to-replaced-trigger",
    ],
    schedule: ["job", "trigger"],
    job: JOB,
    quartz: ["job-listener", "trigger-listener", "calendar", "job"],
    "quartz/job": ["job-detail", "trigger"],
    "job-detail": JOB,
    calendar: CALENDAR,
    "base-calendar": CALENDAR,
    "job-data-map": ["entry"],
    entry: ["key", "value"],
    trigger: ["simple", "cron", "calendar-interval", "date-interval"],
    simple: [...TRIGGER, "repeat-count", "repeat-interval"],
    cron: [...TRIGGER, "cron-expression", "time-zone"],
    "calendar-interval": INTERVAL,
    "date-interval": INTERVAL,
  }),
);
const REPEATABLE = /^(?:schedule|job|trigger|entry|calendar|\w+-listener(?:-ref)?)$/;

function checkContents(element: Element, parent = ""): void {
  if (element.name === "pre-processing-commands") return;
  const allowed = CONTENTS.get(`${parent}/${element.name}`) ?? CONTENTS.get(element.name) ?? [];
  const seen = new Set<string>();
  for (const child of element.children) {
    const { name, where } = child;
    if (!allowed.includes(name)) throw faultAt(where, `<${element.name}> has no <${name}>${suggest(name, allowed)}`);
    if (seen.has(name) && !REPEATABLE.test(name)) throw faultAt(where, `<${element.name}> has a second <${name}>`);
    seen.add(name);
    checkContents(child, element.name);
  }
}

/** As in Quartz, an empty element is an absent one. */
function setting(parent: Element, name: string): Setting | undefined {
  const child = childNamed(parent, name);
  return child?.text ? { value: child.text, where: child.where } : undefined;
}

function required(parent: Element, name: string): Setting {
  const found = setting(parent, name);
  if (!found) throw faultAt(parent.where, `<${parent.name}> lacks its <${name}>`);
  return found;
}

function dataOf(parent: Element): DataMap {
  const entries = childNamed(parent, "job-data-map")?.children ?? [];
  return Object.fromEntries(
    entries.map((entry) => [required(entry, "key").value, setting(entry, "value")?.value ?? null]),
  );
}

function common(element: Element): Pick<QuartzJob, "name" | "group" | "where" | "description" | "data"> {
  return {
    name: required(element, "name").value,
    group: setting(element, "group")?.value ?? QUARTZ_GROUP,
    where: element.where,
    description: setting(element, "description")?.value,
    data: dataOf(element),
  };
}

/** .NET writes a class with its assembly: `Books.Tally, Books`. */
const withoutAssembly = (type: string): string => type.split(",")[0]!.trim();

const listenersOf = (element: Element, kind: string): string[] =>
  childrenNamed(element, `${kind}-listener-ref`).map(({ text }) => `its listener ${text} is not carried over`);

function readJob(element: Element, system: QuartzJob["system"]): QuartzJob {
  return Object.assign(common(element), {
    system,
    className: withoutAssembly(required(element, system ? "job-type" : "job-class").value),
    concurrent: undefined,
    recover: booleanOf(setting(element, "recover")) ?? false,
    notes: listenersOf(element, "job"),
  });
}

function readTiming(element: Element, system: QuartzJob["system"]): Timing {
  if (element.name === "cron") {
    const zone = (system ? dotNetZoneOf : zoneOf)(setting(element, "time-zone"));
    return { kind: "cron", expression: required(element, "cron-expression").value, zone };
  }
  if (element.name === "simple") {
    if (!setting(element, "repeat-interval") && !setting(element, "repeat-count")) {
      return { kind: "simple", interval: 0, repeat: 0 };
    }
    const interval = integerOf(required(element, "repeat-interval"))!;
    const count = required(element, "repeat-count");
    return {
      kind: "simple",
      interval,
      repeat: /^repeat_?indefinitely$/i.test(count.value) ? FOR_EVER : integerOf(count)!,
    };
  }
  const { value, where } = required(element, "repeat-interval-unit");
  const unit = INTERVAL_UNITS.find((each) => each === value.toLowerCase());
  if (!unit) throw faultAt(where, `"${value}" is not a unit${suggest(value, INTERVAL_UNITS)}`);
  return { kind: "calendarInterval", every: integerOf(required(element, "repeat-interval"))!, unit };
}

/** Before 1.8 a trigger is written inside its job, which is `owner`. */
function readTrigger(element: Element, hostZone: HostZone, system: QuartzJob["system"], owner?: Key): QuartzTrigger {
  const name = owner?.name ?? required(element, "job-name").value;
  return Object.assign(common(element), {
    system,
    job: { name, group: owner?.group ?? setting(element, "job-group")?.value ?? QUARTZ_GROUP },
    timing: readTiming(element, system),
    start: instantOf(setting(element, "start-time"), hostZone),
    startDelay: (integerOf(setting(element, "start-time-seconds-in-future")) ?? 0) * 1000,
    end: instantOf(setting(element, "end-time"), hostZone),
    priority: integerOf(setting(element, "priority")) ?? DEFAULT_PRIORITY,
    misfire: setting(element, "misfire-instruction")?.value ?? 0,
    calendar: setting(element, "calendar-name")?.value,
    notes: listenersOf(element, "trigger"),
  });
}

/** These files give a calendar's class and its base calendar, and none of its days. */
function layersOf(calendar: Element | undefined): CalendarInFile[] {
  if (!calendar) return [];
  const className = withoutAssembly(calendar.attributes["class-name"] ?? calendar.attributes.type ?? "");
  return [unfilledCalendar(className), ...layersOf(childNamed(calendar, "base-calendar"))];
}

const holds = (element: Element, name: string): boolean =>
  element.children.some((child) => child.name === name || holds(child, name));

export const isJobXml = ({ name }: Element): boolean => name === "job-scheduling-data" || name === "quartz";

export function readJobXml(root: Element, hostZone: HostZone): Definitions {
  if (!isJobXml(root))
    throw faultAt(root.where, `Quartz loads this file, and <${root.name}> is not its <job-scheduling-data>`);
  checkContents(root);
  const system = /quartznet/i.test(root.attributes.xmlns ?? "") || holds(root, "job-type") ? "Quartz.NET" : undefined;
  const found = noDefinitions();
  const addTriggers = (parent: Element, owner?: Key): void => {
    for (const kind of childrenNamed(parent, "trigger").flatMap(({ children }) => children)) {
      found.triggers.push(readTrigger(kind, hostZone, system, owner));
    }
  };
  for (const child of root.children) {
    const { name, attributes, children, where } = child;
    if (name === "schedule") {
      for (const job of childrenNamed(child, "job")) found.jobs.push(readJob(job, system));
      addTriggers(child);
    } else if (name === "job") {
      const detail = childNamed(child, "job-detail");
      if (!detail) throw faultAt(where, "<job> lacks its <job-detail>");
      found.jobs.push(readJob(detail, system));
      addTriggers(child, found.jobs.at(-1));
    } else if (name === "pre-processing-commands" && children.length > 0) {
      found.notes.push({
        text: `${where}: the commands that delete jobs are not carried over; see carillon apply --prune`,
      });
    } else if (name.endsWith("-listener")) {
      found.notes.push({ text: `${where}: the listener ${attributes.name} is not carried over` });
    }
  }
  const calendars = childrenNamed(root, "calendar").map((each) => ({
    name: required(each, "name").value,
    where: each.where,
    read: () => layersOf(each),
  }));
  return { ...found, calendars: calendarsInFiles(calendars, found.notes) };
}
