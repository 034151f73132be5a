/** Reads `<task:scheduled>`, which Spring runs with a scheduler of its own and not with Quartz. */
import type { Setting } from "../../../files/properties.js";
import { faultAt } from "../../../files/text.js";
import { Unsupported } from "../../../importing/unsupported.js";
import { DEFAULT_PRIORITY } from "../../../model/fields.js";
import { suggest } from "../../../model/validate.js";
import {
  type Definitions,
  FOR_EVER,
  noDefinitions,
  orLeaveOut,
  QUARTZ_GROUP,
  type QuartzTrigger,
} from "../../model.js";
import { integerOf, optional } from "../values.js";
import { childrenNamed, type Element } from "../xml.js";
import { type Beans, referenceTo } from "./beans.js";
import { readSpringCron } from "./cron.js";
import { readZone } from "./definitions.js";

const SCHEDULES = ["cron", "fixed-rate", "fixed-delay", "trigger"];
const ATTRIBUTES = [...SCHEDULES, "ref", "method", "initial-delay"];

type When = Pick<QuartzTrigger, "timing" | "misfire" | "calendar" | "notes">;

function cronWhen(cron: Setting, zone: string | undefined, { calendars }: Definitions): When {
  if (cron.value === "-") throw new Unsupported('its cron is "-", which turns it off');
  const { expression, notOnDays, notes } = optional(readSpringCron)(cron)!;
  const calendar = notOnDays.length > 0 ? [...notOnDays, ...(zone ? [zone] : [])].join(" ") : undefined;
  if (calendar) {
    calendars.set(calendar, (hostZone) => [{ zone: zone ?? hostZone(cron.where), specs: [{ weekly: notOnDays }] }]);
  }
  // Spring keeps no record, so it never makes up a fire that fell due while it was down.
  return { timing: { kind: "cron", expression, zone }, misfire: "DO_NOTHING", calendar, notes };
}

function readWhen(beans: Beans, kind: string, setting: Setting, found: Definitions): When {
  if (kind === "cron") return cronWhen(setting, undefined, found);
  if (kind !== "trigger") {
    const interval = integerOf(setting)!;
    return {
      timing: { kind: "simple", interval, repeat: FOR_EVER, afterEnd: kind === "fixed-delay" },
      misfire: 0,
      notes: [],
    };
  }
  const trigger = referenceTo(setting.value, setting.where);
  const isCron = beans.classOf(trigger) === "org.springframework.scheduling.support.CronTrigger";
  const [expression, zone] = isCron ? beans.constructorArguments(trigger) : [];
  const cron = beans.text(expression);
  if (!cron) throw new Unsupported(`only Spring can work out when its trigger "${setting.value}" fires`);
  return cronWhen(cron, readZone(beans, zone), found);
}

function addTask(beans: Beans, { attributes, where }: Element, found: Definitions, names: Set<string>): void {
  const unknown = Object.keys(attributes).find((name) => !ATTRIBUTES.includes(name) && !/^xmlns|:/.test(name));
  if (unknown) throw faultAt(where, `<scheduled> has no attribute ${unknown}${suggest(unknown, ATTRIBUTES)}`);
  const setting = (name: string): Setting | undefined =>
    attributes[name]?.trim() ? beans.fill({ value: attributes[name], where }) : undefined;
  const [bean, method] = [setting("ref")?.value, setting("method")?.value];
  if (!bean || !method) throw faultAt(where, "<scheduled> needs both ref and method");
  const kinds = SCHEDULES.filter((kind) => setting(kind));
  if (kinds.length === 0) throw faultAt(where, `<scheduled> needs one of ${SCHEDULES.join(", ")}`);

  // Each schedule is a job of its own, as in Spring it is kept from overlapping only itself.
  for (const kind of kinds) {
    let name = `${bean}.${method}`;
    for (let n = 2; names.has(name); n++) name = `${bean}.${method}-${n}`;
    names.add(name);
    const read = (): When => readWhen(beans, kind, setting(kind)!, found);
    const when = orLeaveOut(found.notes, `${where}: task ${name}`, QUARTZ_GROUP, read);
    if (!when) continue;
    const job = { group: QUARTZ_GROUP, name };
    const common = { ...job, where, data: {}, system: "Spring" as const };
    const className = beans.classOf(beans.find(bean)) || bean;
    const skipsWhileRunning = when.timing.kind === "cron";
    found.jobs.push({
      ...common,
      className,
      method,
      bean,
      concurrent: false,
      skipsWhileRunning,
      recover: false,
      notes: [],
    });
    found.triggers.push({
      ...common,
      ...when,
      job,
      startDelay: integerOf(setting("initial-delay")),
      priority: DEFAULT_PRIORITY,
    });
  }
}

export function readScheduledTasks(beans: Beans): Definitions {
  const found = noDefinitions();
  const names = new Set<string>();
  for (const element of beans.elements) {
    const { name, where } = element;
    if (name === "scheduled-tasks") {
      for (const task of childrenNamed(element, "scheduled")) addTask(beans, task, found, names);
    } else if (name === "annotation-driven" && element.prefix === "task") {
      found.notes.push({ text: `${where}: methods marked @Scheduled are in Java code, and are not imported` });
    }
  }
  return found;
}
