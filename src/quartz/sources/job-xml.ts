/** Reads Quartz's job-scheduling-data files, of schema 1.8 or 2.0. */
import type { Setting } from "../../files/properties.js";
import { faultAt } from "../../files/text.js";
import { DEFAULT_PRIORITY } from "../../model/fields.js";
import { suggest } from "../../model/validate.js";
import { INTERVAL_UNITS } from "../../time/spec.js";
import {
  type DataMap,
  type Definitions,
  type HostZone,
  QUARTZ_GROUP,
  type QuartzJob,
  type QuartzTrigger,
  type Timing,
} from "../model.js";
import { booleanOf, instantOf, integerOf, zoneOf } from "./values.js";
import { childNamed, childrenNamed, type Element } from "./xml.js";

const COMMON = ["name", "group", "description", "volatility", "job-data-map"];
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
];
const INTERVAL = [...TRIGGER, "repeat-interval", "repeat-interval-unit"];

/** What each element may hold. Their order is not checked, as it changes no meaning. */
const CONTENTS = new Map(
  Object.entries({
    "job-scheduling-data": ["pre-processing-commands", "processing-directives", "schedule"],
    "processing-directives": ["overwrite-existing-data", "ignore-duplicates"],
    schedule: ["job", "trigger"],
    job: [...COMMON, "job-class", "job-listener-ref", "durability", "recover"],
    "job-data-map": ["entry"],
    entry: ["key", "value"],
    trigger: ["simple", "cron", "calendar-interval", "date-interval"],
    simple: [...TRIGGER, "repeat-count", "repeat-interval"],
    cron: [...TRIGGER, "cron-expression", "time-zone"],
    "calendar-interval": INTERVAL,
    "date-interval": INTERVAL,
  }),
);
const REPEATABLE = new Set(["schedule", "job", "trigger", "entry", "job-listener-ref"]);

function checkContents(element: Element): void {
  if (element.name === "pre-processing-commands") return;
  const allowed = CONTENTS.get(element.name) ?? [];
  const seen = new Set<string>();
  for (const child of element.children) {
    const { name, where } = child;
    if (!allowed.includes(name)) throw faultAt(where, `<${element.name}> has no <${name}>${suggest(name, allowed)}`);
    if (seen.has(name) && !REPEATABLE.has(name)) throw faultAt(where, `<${element.name}> has a second <${name}>`);
    seen.add(name);
    checkContents(child);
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

function readJob(element: Element): QuartzJob {
  return Object.assign(common(element), {
    className: required(element, "job-class").value,
    concurrent: undefined,
    recover: booleanOf(setting(element, "recover")) ?? false,
    notes: childrenNamed(element, "job-listener-ref").map(({ text }) => `its listener ${text} is not carried over`),
  });
}

function readTiming(element: Element): Timing {
  if (element.name === "cron") {
    const zone = zoneOf(setting(element, "time-zone"));
    return { kind: "cron", expression: required(element, "cron-expression").value, zone };
  }
  if (element.name === "simple") {
    if (!setting(element, "repeat-interval") && !setting(element, "repeat-count")) {
      return { kind: "simple", interval: 0, repeat: 0 };
    }
    const interval = integerOf(required(element, "repeat-interval"))!;
    return { kind: "simple", interval, repeat: integerOf(required(element, "repeat-count"))! };
  }
  const { value, where } = required(element, "repeat-interval-unit");
  const unit = INTERVAL_UNITS.find((each) => each === value.toLowerCase());
  if (!unit) throw faultAt(where, `"${value}" is not a unit${suggest(value, INTERVAL_UNITS)}`);
  return { kind: "calendarInterval", every: integerOf(required(element, "repeat-interval"))!, unit };
}

function readTrigger(element: Element, hostZone: HostZone): QuartzTrigger {
  return Object.assign(common(element), {
    job: { name: required(element, "job-name").value, group: setting(element, "job-group")?.value ?? QUARTZ_GROUP },
    timing: readTiming(element),
    start: instantOf(setting(element, "start-time"), hostZone),
    startDelay: (integerOf(setting(element, "start-time-seconds-in-future")) ?? 0) * 1000,
    end: instantOf(setting(element, "end-time"), hostZone),
    priority: integerOf(setting(element, "priority")) ?? DEFAULT_PRIORITY,
    misfire: setting(element, "misfire-instruction")?.value ?? 0,
    calendar: setting(element, "calendar-name")?.value,
    notes: [],
  });
}

export function readJobXml(root: Element, hostZone: HostZone): Definitions {
  checkContents(root);
  const inSchedule = (name: string): Element[] =>
    childrenNamed(root, "schedule").flatMap((s) => childrenNamed(s, name));
  const commands = childNamed(root, "pre-processing-commands");
  const deletes = commands?.children.length
    ? [{ text: `${commands.where}: the commands that delete jobs are not carried over; see carillon apply --prune` }]
    : [];
  return {
    jobs: inSchedule("job").map(readJob),
    triggers: inSchedule("trigger").flatMap(({ children }) => children.map((kind) => readTrigger(kind, hostZone))),
    notes: deletes,
  };
}
