/** The decorators only mark methods. discovery.ts makes tasks of them, and checks their options then. */
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { TaskOptions } from "../executor/task.js";
import { invalidInput } from "../model/errors.js";
import type { TriggerInput } from "../model/trigger.js";
import { atField } from "../model/validate.js";
import { translateCron } from "./translate-cron.js";

/** A provider lives in this process, so its methods cannot be isolated. */
export interface TaskMethodOptions extends Omit<TaskOptions, "isolate"> {
  schema?: StandardSchemaV1;
}

export interface MarkedMethod {
  key: string | symbol;
  /** `Class.method` if left out. */
  name: string | undefined;
  options: () => TaskMethodOptions;
  /** Whether it is given the run, and what it returns is kept. Methods written for `@nestjs/schedule` expect neither. */
  isTask: boolean;
}

// Registered, so that two copies of the package in one process agree on it.
const MARKED = Symbol.for("carillon.markedMethods");

/** Those that an object's class has or inherits. */
export function markedMethodsOf(instance: object): MarkedMethod[] {
  // A provider may be a proxy that answers to any key, or throws.
  return (Object.getPrototypeOf(instance) as { [MARKED]?: MarkedMethod[] } | null)?.[MARKED] ?? [];
}

function mark(method: Omit<MarkedMethod, "key">): MethodDecorator {
  return (prototype: { [MARKED]?: MarkedMethod[] }, key) => {
    if (typeof prototype === "function") throw new TypeError(`The static method ${String(key)} cannot be a task`);
    const inherited = markedMethodsOf(prototype);
    // Marking a method that overrides another replaces the inherited marks.
    const others = (prototype[MARKED] ?? []).filter((each) => each.key !== key || !inherited.includes(each));
    prototype[MARKED] = [...others, { ...method, key }];
  };
}

/** Makes a provider's method a task. It is called with the run, as the handler of `task()` is. */
export function Task(name?: string, options?: TaskMethodOptions): MethodDecorator;
export function Task(options: TaskMethodOptions): MethodDecorator;
export function Task(first?: string | TaskMethodOptions, second: TaskMethodOptions = {}): MethodDecorator {
  const [name, options] = typeof first === "object" ? [undefined, first] : [first, second];
  return mark({ name, options: () => options, isTask: true });
}

/** The options of `@nestjs/schedule`, and those of a job. */
export interface CronOptions
  extends Omit<TaskMethodOptions, keyof TriggerInput | "triggers" | "schema">, Pick<TriggerInput, "misfire"> {
  name?: string;
  /** The host's, if left out. */
  timeZone?: string;
  /** Minutes east of Greenwich. */
  utcOffset?: number;
  /** Skips a fire while the last run goes on. */
  waitForCompletion?: boolean;
  /** Declares no job. The task can still be run by hand. */
  disabled?: boolean;
  /** Has no effect: the job has no timer in this process. */
  unrefTimeout?: boolean;
}

function zoneOf(utcOffset: number | undefined): string {
  if (utcOffset === undefined) return Intl.DateTimeFormat().resolvedOptions().timeZone;
  const minutes = Math.abs(utcOffset);
  return `${utcOffset < 0 ? "-" : "+"}${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
}

/** As in `@nestjs/schedule`, but each instant fires once in the whole cluster. */
export function Cron(time: string | Date, given: CronOptions = {}): MethodDecorator {
  const { name, timeZone, utcOffset, waitForCompletion, disabled, unrefTimeout: _, misfire = "skip", ...job } = given;
  const options = (): TaskMethodOptions => {
    if (disabled) return {};
    // As when it is read from a variable that has not been loaded yet.
    if (!time)
      throw invalidInput([{ path: ["cron"], message: `must be an expression or a Date, not ${JSON.stringify(time)}` }]);
    const triggers = typeof time === "string" ? atField(["cron"], () => translateCron(time)) : [{ at: time }];
    return {
      overlap: waitForCompletion ? "skip" : "allow",
      ...job,
      triggers: triggers.map((trigger) => ({ ...trigger, timeZone: timeZone ?? zoneOf(utcOffset), misfire })),
    };
  };
  return mark({ name, options, isTask: false });
}

/** As in `@nestjs/schedule`, but once in the whole cluster. */
export function Interval(milliseconds: number): MethodDecorator;
export function Interval(name: string, milliseconds: number): MethodDecorator;
export function Interval(first: string | number, second?: number): MethodDecorator {
  const [name, milliseconds] = typeof first === "string" ? [first, second] : [undefined, first];
  const options = { every: `${milliseconds}ms`, overlap: "allow", misfire: "skip" } as const;
  return mark({ name, options: () => options, isTask: false });
}
