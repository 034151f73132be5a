import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import type { DeclaredJob } from "../link/messages.js";
import { CarillonError, invalidInput } from "../model/errors.js";
import { nameSchema } from "../model/fields.js";
import { inheritedPolicy, jobFields, type JobInput, jobSchema, type TaskPolicy } from "../model/job.js";
import type { Json } from "../model/json.js";
import { triggerFields, type TriggerInput, triggerSchema } from "../model/trigger.js";
import { validate } from "../model/validate.js";
import { isolateSchema, isolationOf } from "./isolate/module.js";
import type { AppContext, TaskRun } from "./run.js";

// Registered, so that two copies of the package in one process agree on it.
const TASK = Symbol.for("carillon.task");

export interface Task<Data = unknown, Result = unknown> {
  readonly name: string;
  /** Checks `data` before the task runs. */
  readonly schema?: StandardSchemaV1<Data, unknown>;
  /** The job declared beside the task. The executor that has the task supplies the pool. */
  readonly job?: DeclaredJob;
  /** Holds for every run of it, unless the job or one-off says otherwise. */
  readonly policy?: TaskPolicy;
  /** Present if it runs in a child process, which finds it among the exports of `file`. */
  readonly isolate?: { file: string | undefined };
  /** Its dispatches are to carry their trigger's schedule. */
  readonly wantsSchedule?: boolean;
  readonly handler: (run: never) => Result | PromiseLike<Result>;
}

/** The `data` that a task is to be given. */
export type TaskInput<T> = T extends Task<infer Data> ? Data : never;

export type TaskHandler<Data = Json, Result = unknown, Context = AppContext> = (
  run: TaskRun<Data, Context>,
) => Result | PromiseLike<Result>;

/** Any key but `schema`, `isolate` and `limits` declares a job with the task's name. */
export interface TaskOptions
  extends Omit<JobInput, "name" | "task" | "executor" | "initial">, Omit<TriggerInput, "name" | "data"> {
  /**
   * Runs each attempt in a child process, which can be stopped by force. Give the module that exports the task, as
   * `import.meta.url` or `__filename`. In a tasks file `true` is enough.
   */
  isolate?: boolean | string;
  /** Change it to bring back a job that was deleted by hand. */
  revision?: string | number;
}

const inlineTrigger = z.strictObject(triggerFields).omit({ name: true, data: true });

const optionsSchema = z
  .strictObject(jobFields)
  .omit({ name: true, task: true, executor: true })
  .extend({
    ...inlineTrigger.shape,
    schema: z
      .custom((value) => "~standard" in Object(value), "must be a Standard Schema, as from Zod, Valibot or ArkType")
      .optional(),
    isolate: isolateSchema.optional(),
    revision: z.union([nameSchema, z.number()]).optional(),
  });

export function task<Data = Json, Result = unknown, Context = AppContext>(
  name: string,
  handler: TaskHandler<Data, Result, Context>,
): Task<Data, Result>;
export function task<Schema extends StandardSchemaV1, Result = unknown, Context = AppContext>(
  name: string,
  options: TaskOptions & { schema: Schema },
  handler: TaskHandler<StandardSchemaV1.InferOutput<Schema>, Result, Context>,
): Task<StandardSchemaV1.InferInput<Schema>, Result>;
export function task<Data = Json, Result = unknown, Context = AppContext>(
  name: string,
  options: TaskOptions,
  handler: TaskHandler<Data, Result, Context>,
): Task<Data, Result>;
export function task(name: string, second: unknown, third?: unknown): Task {
  const [options, handler] = typeof second === "function" && third === undefined ? [{}, second] : [second, third];
  return aboutTask(name, () => {
    validate(z.object({ name: nameSchema }), { name });
    if (typeof handler !== "function") throw new CarillonError("invalid", "the last argument must be a function");
    validate(optionsSchema, options);
    // Limits stay the task's. As its declared job's own, they would be counted apart from its one-offs.
    const { schema, isolate, limits, ...declaration } = options as TaskOptions & Pick<Task, "schema">;
    const job = declaredJob(name, declaration);
    return Object.freeze({
      [TASK]: true,
      name,
      schema,
      job,
      policy: inheritedPolicy({ ...(job as TaskPolicy), limits }),
      isolate: isolationOf(isolate),
      handler: handler as Task["handler"],
    });
  });
}

/** Runs `define`, naming the task in any error about its definition. */
export function aboutTask<T>(name: unknown, define: () => T): T {
  try {
    return define();
  } catch (error) {
    if (!(error instanceof CarillonError)) throw error;
    const subject = typeof name === "string" ? `Task ${JSON.stringify(name.slice(0, 200))}` : "Task";
    throw new CarillonError(error.code, `${subject}: ${error.message}`, error.issues);
  }
}

function declaredJob(name: string, { revision, ...declaration }: TaskOptions): DeclaredJob | undefined {
  const given = Object.entries(declaration).filter(([, value]) => value !== undefined);
  if (given.length === 0) return undefined;
  const inline = given.filter(([key]) => key in inlineTrigger.shape);
  const job = Object.fromEntries(given.filter((entry) => !inline.includes(entry)));
  if (inline.length > 0) {
    if (job.triggers) throw invalidInput([{ path: [inline[0]![0]], message: "belongs inside one of the triggers" }]);
    job.triggers = [validate(triggerSchema, Object.fromEntries(inline))];
  }
  // Defaults are left to the scheduler, so that a release which changes one does not change what the code declares.
  const said = Object.entries(validate(jobSchema, { ...job, name })).filter(([key]) => key in job);
  return { ...Object.fromEntries(said), name, revision };
}

export function isTask(value: unknown): value is Task {
  return typeof value === "object" && value !== null && TASK in value;
}

/** A list of tasks, or a module whose exports include tasks or lists of them. */
export type Tasks = readonly Task[] | object;

export function collectTasks(source: Tasks): Task[] {
  if (Array.isArray(source) && !source.every(isTask)) {
    const path = ["tasks", source.findIndex((each) => !isTask(each))];
    throw invalidInput([{ path, message: "is not a task; make one with task(name, handler)" }]);
  }
  // CommonJS exports, and `export default { … }`, arrive one level down.
  const inner = Object(Reflect.get(source, "default")) as object;
  const found = [source, ...Object.values(source), ...Object.values(inner)].flat().filter(isTask);
  const byName = new Map<string, Task>();
  for (const each of found) {
    if ((byName.get(each.name) ?? each) !== each) {
      throw new CarillonError("invalid", `Two tasks are named "${each.name}"; each needs a name of its own`);
    }
    byName.set(each.name, each);
  }
  return [...byName.values()];
}
