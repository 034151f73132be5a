/** Reads the beans of Spring's Quartz support that define a job or a trigger. */
import type { Setting } from "../../../files/properties.js";
import { faultAt } from "../../../files/text.js";
import { Unsupported } from "../../../importing/unsupported.js";
import { DEFAULT_PRIORITY } from "../../../model/fields.js";
import { type Json, survivesJson } from "../../../model/json.js";
import { LIMITS } from "../../../model/limits.js";
import { suggest } from "../../../model/validate.js";
import { EXECUTOR_BEAN } from "../../java/data.js";
import {
  type DataMap,
  FOR_EVER,
  type HostZone,
  type Key,
  QUARTZ_GROUP,
  type QuartzJob,
  type QuartzTrigger,
  type Timing,
} from "../../model.js";
import { booleanOf, instantOf, integerOf, zoneOf } from "../values.js";
import type { Element } from "../xml.js";
import { type Bean, type Beans, simpleName } from "./beans.js";

export const isJobClass = (name: string): boolean => /JobDetail(?:Factory)?Bean$|\.JobDetail(?:Impl)?$/.test(name);
export const isTriggerClass = (name: string): boolean =>
  /Trigger(?:Factory)?Bean$|^org\.quartz\..*Trigger(?:Impl)?$/.test(name);

const SPRING_PACKAGE = "org.springframework.scheduling.quartz.";
const STOCK_TRIGGER =
  /^(?:org\.springframework\.scheduling\.quartz|org\.quartz(?:\.impl\.triggers)?)\.(Cron|Simple)Trigger(?:FactoryBean|Bean|Impl)?$/;

/** Applications often extend or copy Spring's classes for jobs and schedulers, and keep their properties' meaning. */
export function noteOwnClass({ className }: Bean): string[] {
  const isStock = className.startsWith(SPRING_PACKAGE) || className.startsWith("org.quartz.");
  return isStock ? [] : [`${className} is read as if it were Spring's own class; check what it adds`];
}

const COMMON = ["name", "group", "description", "jobDataAsMap", "jobDataMap", "volatility", "beanName"];
const JOB = [...COMMON, "jobClass", "durability", "requestsRecovery", "shouldRecover"];
const METHOD = [
  "targetObject",
  "targetBeanName",
  "targetClass",
  "targetMethod",
  "staticMethod",
  "arguments",
  "concurrent",
];
const TRIGGER = [
  ...COMMON,
  "jobDetail",
  "jobName",
  "jobGroup",
  "priority",
  "calendarName",
  "misfireInstruction",
  "misfireInstructionName",
  "startTime",
  "startDelay",
  "endTime",
  "cronExpression",
  "timeZone",
  "repeatInterval",
  "repeatCount",
];

export const textIn = (beans: Beans, bean: Bean, name: string): Setting | undefined =>
  beans.text(bean.properties.get(name));

function required(beans: Beans, bean: Bean, name: string): Setting {
  const found = textIn(beans, bean, name);
  if (!found) throw faultAt(bean.element.where, `the ${simpleName(bean.className)} lacks its ${name}`);
  return found;
}

/** Notes each property outside `known`. One that looks like a slip for an unset one is an error, as it is in Spring. */
export function otherProperties({ properties }: Bean, known: string[]): string[] {
  const unset = known.filter((name) => !properties.has(name));
  return [...properties].flatMap(([name, { where }]) => {
    if (known.includes(name)) return [];
    const hint = suggest(
      name,
      unset.filter((each) => Math.abs(each.length - name.length) <= 1),
    );
    if (hint) throw faultAt(where, `unknown property "${name}"${hint}`);
    return [`its property ${name} is not carried over`];
  });
}

/** A <value> is text unless it names a type. A number that JSON would change stays text all the same. */
function scalarOf(beans: Beans, { text, attributes: { type = "" }, where }: Element): Json {
  const setting = beans.fill({ value: text, where }, { keepSpace: true });
  if (/\bboolean$/i.test(type)) return booleanOf(setting)!;
  const isNumber = /\b(?:byte|short|int|integer|long|float|double)$/i.test(type) && survivesJson(setting.value);
  return isNumber ? Number(setting.value) : setting.value;
}

/** Beans that only carry values become objects. Others are an application's services, and mean nothing as data. */
function toJson(beans: Beans, root: Element, allowBeans: boolean): Json {
  let size = 0;
  function convert(value: Element, depth: number): Json {
    if (depth > LIMITS.depth || size > LIMITS.data) throw new Unsupported("it is too large, or contains itself");
    if (!allowBeans && !beans.isDefined(value)) {
      throw new Unsupported(
        `it is the bean "${beans.referent(value)}" (${value.where}), which these files do not define`,
      );
    }
    const element = beans.resolve(value);
    const object = (entries: [string, Element][]): Json =>
      Object.fromEntries(entries.map(([key, inner]) => [key, convert(inner, depth + 1)]));
    size += 1 + element.text.length;
    if (element.name === "null") return null;
    if (beans.isList(element)) return beans.list(element).map((item) => convert(item, depth + 1));
    if (["map", "props", "properties"].includes(element.name)) return object(beans.entries(element));
    if (element.name === "constant") throw new Unsupported("it is a Java constant");
    if (element.name === "value") return scalarOf(beans, element);
    if (element.name !== "bean") return beans.text(element)?.value ?? "";
    if (!allowBeans) throw new Unsupported(`it is a bean of class ${beans.classOf(element)}`);
    return object([...beans.bean(element).properties]);
  }
  return convert(root, 0);
}

/** The boxed class that a <value> names as its type. */
function typeOf({ attributes: { type = "" } }: Element): string | undefined {
  const name = /\b(?:byte|short|long|float|double)$/i.exec(type)?.[0];
  return name && `java.lang.${name[0]!.toUpperCase()}${name.slice(1)}`;
}

function dataOf(beans: Beans, { properties }: Bean, notes: string[]): Pick<QuartzJob, "data" | "types" | "beans"> {
  const types: Record<string, string> = {};
  const services: Record<string, string> = {};
  let map = properties.get("jobDataMap");
  if (map && beans.resolve(map).name === "bean") {
    [map] = beans.constructorArguments(map);
    if (!map) notes.push("its jobDataMap is a bean that cannot be read, and is left out");
  }
  const entries = [...beans.entries(map), ...beans.entries(properties.get("jobDataAsMap"))];
  const calledWith = properties.get("arguments");
  if (calledWith) entries.push(["arguments", { ...calledWith, name: "list", children: beans.list(calledWith) }]);
  const data: DataMap = Object.fromEntries(
    entries.flatMap(([key, value]) => {
      const type = typeOf(value);
      if (type) types[key] = type;
      try {
        return [[key, toJson(beans, value, key === EXECUTOR_BEAN)]];
      } catch (error) {
        if (!(error instanceof Unsupported)) throw error;
        if (key === EXECUTOR_BEAN) throw faultAt(value.where, `${key}: ${error.message}`);
        if (value.name === "ref") services[key] = beans.referent(value);
        const remedy = value.name === "ref" ? "; the Java adapter takes it from the application's beans" : "";
        notes.push(`data "${key}" is left out: ${error.message}${remedy}`);
        return [];
      }
    }),
  );
  return { data, types, beans: services };
}

function common(
  beans: Beans,
  bean: Bean,
  known: string[],
  unnamed: string,
): Omit<QuartzJob, "className" | "concurrent" | "recover"> {
  const notes = [...noteOwnClass(bean), ...otherProperties(bean, known)];
  return {
    name: textIn(beans, bean, "name")?.value ?? bean.id ?? unnamed,
    group: textIn(beans, bean, "group")?.value ?? QUARTZ_GROUP,
    where: bean.element.where,
    description: textIn(beans, bean, "description")?.value,
    ...dataOf(beans, bean, notes),
    notes,
  };
}

/** The class whose method a job calls. Beans found by scanning are not in XML, and their name stands in for it. */
function targetOf(beans: Beans, bean: Bean, notes: string[]): Pick<QuartzJob, "className" | "bean" | "isStatic"> {
  const target = bean.properties.get("targetObject");
  if (target && target.name !== "ref") return { className: beans.classOf(target) || "bean" };
  const name = target ? beans.referent(target) : textIn(beans, bean, "targetBeanName")?.value;
  if (name === undefined) return { className: required(beans, bean, "targetClass").value, isStatic: true };
  const found = beans.find(name);
  if (!found) {
    notes.push(
      `there is no bean "${name}" in these files (${(target ?? bean.element).where}), so its task is named after the bean`,
    );
  }
  return { className: beans.classOf(found) || name, bean: name };
}

export function readJob(beans: Beans, bean: Bean): QuartzJob {
  if (!isJobClass(bean.className)) throw new Unsupported(`its job is a ${bean.className}, which only Spring can read`);
  const recover = booleanOf(textIn(beans, bean, "requestsRecovery") ?? textIn(beans, bean, "shouldRecover")) ?? false;
  if (!bean.className.includes("MethodInvoking")) {
    const className = required(beans, bean, "jobClass").value;
    return { ...common(beans, bean, JOB, simpleName(className)), className, recover, concurrent: undefined };
  }
  const notes: string[] = [];
  const [, owner, name] = /^(.+)\.(.+)$/.exec(textIn(beans, bean, "staticMethod")?.value ?? "") ?? [];
  const target = owner ? { className: owner, isStatic: true } : targetOf(beans, bean, notes);
  const method = name ?? required(beans, bean, "targetMethod").value;
  const job = common(beans, bean, [...JOB, ...METHOD], `${simpleName(target.className)}.${method}`);
  const concurrent = booleanOf(textIn(beans, bean, "concurrent")) ?? true;
  return { ...job, ...target, method, recover, concurrent, notes: [...notes, ...job.notes] };
}

export function readZone(beans: Beans, value: Element | undefined): string | undefined {
  const element = value && beans.resolve(value);
  const isLookUp = ["getTimeZone", "of"].includes(element?.attributes["factory-method"] ?? "");
  return zoneOf(beans.text(isLookUp ? beans.constructorArguments(element!)[0] : value));
}

function readTiming(beans: Beans, bean: Bean, kind: string): Timing {
  if (kind === "Cron") {
    const zone = readZone(beans, bean.properties.get("timeZone"));
    return { kind: "cron", expression: required(beans, bean, "cronExpression").value, zone };
  }
  const repeat = integerOf(textIn(beans, bean, "repeatCount")) ?? (bean.className.endsWith("Bean") ? FOR_EVER : 0);
  return { kind: "simple", repeat, interval: repeat === 0 ? 0 : integerOf(required(beans, bean, "repeatInterval"))! };
}

/** `jobOf` reads the job bean that the trigger names. */
export function readTrigger(beans: Beans, bean: Bean, hostZone: HostZone, jobOf: (job: Bean) => Key): QuartzTrigger {
  const text = (name: string): Setting | undefined => textIn(beans, bean, name);
  const detail = bean.properties.get("jobDetail");
  const kind = STOCK_TRIGGER.exec(bean.className)?.[1];
  // The job is kept even if its trigger is not, so that the user has only the schedule to add.
  const listed = detail && (kind || beans.isDefined(detail)) ? jobOf(beans.bean(detail)) : undefined;
  if (!kind) {
    const advice = "if it keeps to its properties, name Spring's own class in a copy of the file";
    throw new Unsupported(`it is a ${bean.className}, whose fire times only that class knows; ${advice}`);
  }
  const definition = common(beans, bean, TRIGGER, "trigger");
  const timing = readTiming(beans, bean, kind);
  if (!listed && !text("jobName")) throw faultAt(bean.element.where, "the trigger lacks its jobDetail");
  const job = listed ?? { name: text("jobName")!.value, group: text("jobGroup")?.value ?? QUARTZ_GROUP };
  const misfire = (text("misfireInstructionName") ?? text("misfireInstruction"))?.value ?? "0";
  const startDelay = integerOf(text("startDelay")) ?? 0;
  return {
    ...definition,
    // Spring numbers inner beans by where they lie in memory. The job's name is stable.
    name: text("name")?.value ?? bean.id ?? job.name,
    job: { group: job.group, name: job.name },
    timing,
    start: startDelay > 0 ? undefined : instantOf(text("startTime"), hostZone),
    startDelay,
    end: instantOf(text("endTime"), hostZone),
    // The factory beans pass on their own unset field, and not Quartz's default.
    priority: integerOf(text("priority")) ?? (bean.className.endsWith("FactoryBean") ? 0 : DEFAULT_PRIORITY),
    misfire: /^-?\d+$/.test(misfire) ? Number(misfire) : misfire,
    calendar: text("calendarName")?.value,
  };
}
