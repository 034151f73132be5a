import { z } from "zod";
import { parseSecrets } from "../link/secret.js";
import { CarillonError, invalidInput } from "../model/errors.js";
import { DEFAULT_POOL, durationSchema, hostSchema, labelsSchema, nameSchema } from "../model/fields.js";
import { validate } from "../model/validate.js";
import { parseSeeds } from "../runtime/address.js";
import { LOG_LEVELS, type Logger } from "../runtime/logger.js";
import { readSecretVariable } from "../runtime/variables.js";
import type { Duration } from "../time/duration.js";
import { DEFAULT_CONCURRENCY, DEFAULT_DRAIN_TIMEOUT } from "./executor.js";
import type { AppContext, Middleware } from "./run.js";
import { collectTasks, type Tasks } from "./task.js";

/** The options that schedulers and executors both take. */
export interface ProcessOptions<Context = AppContext> {
  /** Joins schedulers and executors; `CARILLON_SECRET` if left out. */
  secret?: string | string[];
  /** Keeps several clusters apart in one database and one ZooKeeper. */
  cluster?: string;
  /** `zookeeper://host:port[,host:port][/chroot]`, in place of the built-in registry. */
  registry?: string;
  /** `user:password` for ZooKeeper's digest authentication. */
  registryAuth?: string;
  /** `HOST:PORT`. An executor listens only with a `registry`. */
  listen?: string;
  /** The address to give out, if others reach it under another than the one bound. */
  advertise?: string;
  /** PEM text, for `listen`. */
  tls?: { cert: string; key: string };
  /** PEM text of the authorities that the certificates of those it dials are checked against. */
  ca?: string;
  /** The host that history names for its attempts, and that `hosts` asks for; this machine's name if left out. */
  hostname?: string;
  /** What a job's `labels` can ask for. */
  labels?: string[];
  /** How many tasks run at once; 100 if left out. */
  concurrency?: number;
  /** How long `stop` lets running tasks go on; 30 s if left out. */
  drainTimeout?: Duration;
  /** Functions `(run, next)` that wrap every attempt, the first outermost. */
  middleware?: readonly Middleware<Context>[];
  /** What every task gets as `context`, such as a database client. */
  context?: Context;
  /** Where its own log goes: an object with `debug`, `info`, `warn` and `error`, as pino has. */
  logger?: Logger;
}

export interface StartExecutorOptions<Context = AppContext> extends ProcessOptions<Context> {
  /** The pool that it joins; "default" if left out. */
  name?: string;
  /** The tasks that it runs: a list, or a module that exports them. */
  tasks: Tasks;
  /** Any node, or a load balancer in front of them. The executor finds the others. */
  scheduler?: string | string[];
  /** `HOST:PORT` for /health/live, /health/ready and /metrics. */
  healthListen?: string;
}

const texts = z.union([z.string(), z.array(z.string())]);
const isFunction = (value: unknown): boolean => typeof value === "function";

export const middlewareSchema = z.array(z.custom<Middleware<never>>(isFunction, "must be a function (run, next)"));

export const waitSchema = z.union([z.int().min(0), durationSchema]);

export const processFields = {
  tasks: z.custom<Tasks>((value) => typeof value === "object" && value !== null, "must be a list of tasks or a module"),
  // A custom check, because the usual error message would show the secret.
  secret: z.custom<string | string[]>((value) => texts.safeParse(value).success, "must be text").optional(),
  hostname: hostSchema.optional(),
  labels: labelsSchema.optional(),
  concurrency: z.int().min(1).max(1_000_000).default(DEFAULT_CONCURRENCY),
  registry: z.string().startsWith("zookeeper://", "must look like zookeeper://host:2181").optional(),
  registryAuth: z.string().optional(),
  listen: z.string().optional(),
  advertise: z.string().optional(),
  cluster: nameSchema.default("default"),
  tls: z.strictObject({ cert: z.string(), key: z.string() }).optional(),
  ca: z.string().includes("-----BEGIN", "must be PEM text, not a file's name").optional(),
  drainTimeout: waitSchema.default(DEFAULT_DRAIN_TIMEOUT),
  middleware: middlewareSchema.optional(),
  context: z.unknown().optional(),
  logger: z
    .custom<Logger>(
      (value) => LOG_LEVELS.every((level) => level === "silent" || isFunction(Reflect.get(Object(value), level))),
      "must have the methods debug, info, warn and error",
    )
    .optional(),
};

const optionsSchema = z.strictObject({
  ...processFields,
  name: nameSchema.default(DEFAULT_POOL),
  scheduler: texts.optional(),
  healthListen: z.string().optional(),
});

export type ExecutorSettings = z.output<typeof optionsSchema> & { secrets: string[]; seeds: string[] };

export function checkOptions(options: unknown): ExecutorSettings {
  const settings = validate(optionsSchema, options);
  const { scheduler = [], registry, secret = readSecretVariable("CARILLON_SECRET") } = settings;
  const seeds = parseSeeds(scheduler);
  if (seeds.length > 0 === (registry !== undefined)) {
    throw new CarillonError("invalid", "An executor needs either a scheduler's URL or a registry, and not both");
  }
  if (registry !== undefined && settings.listen === undefined) {
    throw invalidInput([
      { path: ["listen"], message: "is required with a registry: the schedulers dial the executor" },
    ]);
  }
  const inapplicable =
    registry === undefined ? (["listen", "advertise", "tls", "registryAuth"] as const) : (["ca"] as const);
  const misplaced = inapplicable.find((key) => settings[key] !== undefined);
  if (misplaced) {
    const message = `goes only with ${registry === undefined ? "a registry" : "a scheduler's URL"}`;
    throw invalidInput([{ path: [misplaced], message }]);
  }
  if (secret === undefined) {
    throw new CarillonError("invalid", "An executor needs the schedulers' secret; give it, or set CARILLON_SECRET");
  }
  const tasks = collectTasks(settings.tasks);
  if (tasks.length === 0) throw invalidInput([{ path: ["tasks"], message: "holds no task" }]);
  return { ...settings, tasks, seeds, secrets: parseSecrets(secret) };
}
