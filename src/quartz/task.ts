/** A task that has the Java adapter, in examples/java-adapter, run a Quartz job class or a Spring bean's method. */
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { exchangeForRun, type HttpAnswer } from "../executor/http-task.js";
import { scheduleOf } from "../executor/run-context.js";
import { PermanentError, type TaskRun } from "../executor/run.js";
import { aboutTask, task, type Task, type TaskOptions } from "../executor/task.js";
import { messageOf } from "../model/errors.js";
import { DEFAULT_GROUP, durationSchema } from "../model/fields.js";
import type { Json } from "../model/json.js";
import { validate } from "../model/validate.js";
import { cut } from "../runtime/cut.js";
import { parseDuration } from "../time/duration.js";
import { QUARTZ_GROUP } from "./model.js";

export interface QuartzTaskOptions extends TaskOptions {
  /** Where the adapter listens, and the token that it was given. */
  url: string;
  token: string | undefined;
  /** An `org.quartz.Job`, or with `method` a class whose static method is called. */
  class?: string;
  /** With `method`, the Spring bean whose method is called. */
  bean?: string;
  method?: string;
  /** The Java class of each value in the data that JSON does not imply, such as `java.lang.Long`. */
  types?: Record<string, string>;
  /** Beans to add to the data map, by their keys in it. */
  beans?: Record<string, string>;
  /** How long a run waits for an adapter that is not listening, as while the application restarts. */
  waitForAdapter?: string;
}

const names = z.record(z.string(), z.string());
const values = z.record(z.string(), z.custom<Json>());

const optionsSchema = z
  .object({
    url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }),
    token: z.string({ error: "must be the adapter's token, as from ADAPTER_TOKEN" }).min(16),
    class: z.string().optional(),
    bean: z.string().optional(),
    method: z.string().optional(),
    types: names.optional(),
    beans: names.optional(),
    waitForAdapter: durationSchema.optional(),
  })
  .refine((options) => (options.bean ? options.method && !options.class : options.class), {
    error: "give either class, or bean and method",
  });

/** What a class with `@PersistJobDataAfterExecution` has changed in its data. */
const changesSchema = z.object({
  data: values.default({}),
  types: names.default({}),
  removed: z.array(z.string()).default([]),
});
type Changes = z.output<typeof changesSchema>;

/** The job's state: those changes, and the instant of each trigger's last run with the one before it. */
const stateSchema = changesSchema.extend({ fired: z.record(z.string(), z.array(z.number())).default({}) });

const answerSchema = z.object({
  log: z.array(z.tuple([z.enum(["debug", "info", "warn", "error"]).catch("info"), z.string()])),
  result: z.unknown().optional(),
  saved: changesSchema.optional(),
  error: z.object({ name: z.string(), message: z.string(), stack: z.string(), permanent: z.boolean() }).optional(),
});

/** More than a log, a result, an error and a state of the largest sizes. */
const LONGEST_ANSWER = 4 * 1024 * 1024;
const ASK_AGAIN_AFTER = 500;

const without = <T>(record: Record<string, T>, keys: string[]): Record<string, T> =>
  Object.fromEntries(Object.entries(record).filter(([key]) => !keys.includes(key)));

function applyChanges(base: Changes, { data, types, removed }: Changes): Changes {
  const touched = [...Object.keys(data), ...removed];
  return {
    data: { ...without(base.data, touched), ...data },
    types: { ...without(base.types, touched), ...types },
    removed: [...base.removed.filter((key) => !touched.includes(key)), ...removed],
  };
}

/** A refused connection has carried nothing, so asking again cannot run the job twice. */
async function send(run: TaskRun, options: QuartzTaskOptions, body: string): Promise<HttpAnswer> {
  const below = (path: string): URL => new URL(`${options.url.replace(/\/$/, "")}/${path}/quartz`);
  const request = {
    method: "POST",
    headers: { authorization: `Bearer ${options.token}` },
    onStop: { url: below("stop").href },
    // The adapter listens on loopback, where a proxy cannot reach it and should not see its token.
    direct: true,
    longestAnswer: LONGEST_ANSWER,
  };
  const { origin } = below("jobs");
  const patience = parseDuration(options.waitForAdapter ?? "5m");
  for (let waited = 0; ; waited += ASK_AGAIN_AFTER) {
    try {
      return await exchangeForRun(run, below("jobs"), request, body);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ECONNREFUSED" || waited >= patience) {
        throw new Error(`The Java adapter at ${origin} did not answer: ${messageOf(error)}`);
      }
    }
    if (waited === 0) run.log.warn(`Waiting for the Java adapter at ${origin}, which is not listening`);
    await sleep(ASK_AGAIN_AFTER, undefined, { signal: run.signal });
  }
}

async function runInJava(run: TaskRun, options: QuartzTaskOptions): Promise<unknown> {
  const given = values.safeParse(run.data);
  if (!given.success) throw new PermanentError("A Quartz job's data must be an object");
  const { fired, ...saved } = stateSchema.safeParse(run.state).data ?? stateSchema.parse({});
  const { data, types } = applyChanges({ data: given.data, types: options.types ?? {}, removed: [] }, saved);
  const scheduledAt = run.scheduledAt.getTime();
  // Two instants are kept, so that a retry finds the same previous one as its first attempt.
  const instants = run.trigger !== undefined && Object.hasOwn(fired, run.trigger) ? fired[run.trigger]! : [];
  const { group = DEFAULT_GROUP, name = run.task } = run.job ?? {};
  const request = {
    className: options.class,
    bean: options.bean,
    method: options.method,
    group: group === DEFAULT_GROUP ? QUARTZ_GROUP : group,
    job: name,
    trigger: run.trigger,
    runId: run.runId,
    attempt: run.attempt,
    scheduledAt,
    ...scheduleOf(run),
    previousAt: instants.findLast((instant) => instant < scheduledAt),
    data,
    types,
    beans: options.beans ?? {},
  };

  run.signal.throwIfAborted();
  const { status, text, value } = await send(run, options, JSON.stringify(request));
  const answer = answerSchema.safeParse(value).data;
  if (!answer) {
    const message = `The Java adapter answered with status ${status}: ${cut(text, 1000)}`;
    throw status >= 500 ? new Error(message) : new PermanentError(message);
  }
  for (const [level, line] of answer.log) run.log[level](line);
  if (run.job) {
    const latest = [...new Set([...instants, scheduledAt])].sort((a, b) => a - b).slice(-2);
    run.saveState({
      ...(answer.saved ? applyChanges(saved, answer.saved) : saved),
      fired: run.trigger === undefined ? fired : { ...fired, [run.trigger]: latest },
    });
  }
  if (!answer.error) return answer.result;
  const { permanent, ...failure } = answer.error;
  throw Object.assign(permanent ? new PermanentError() : new Error(), failure);
}

export function quartzTask(name: string, options: QuartzTaskOptions): Task<Json> {
  aboutTask(name, () => validate(optionsSchema, options));
  const declaration = without(options as unknown as Record<string, unknown>, Object.keys(optionsSchema.shape));
  return Object.freeze({ ...task(name, declaration, (run) => runInJava(run, options)), wantsSchedule: true });
}
