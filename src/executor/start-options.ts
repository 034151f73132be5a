import { z } from "zod";
import { parseSecrets } from "../link/secret.js";
import { CarillonError, invalidInput } from "../model/errors.js";
import { DEFAULT_POOL, durationSchema, nameSchema } from "../model/fields.js";
import { validate } from "../model/validate.js";
import { parseAddress } from "../runtime/address.js";
import { LOG_LEVELS, type Logger } from "../runtime/logger.js";
import type { Duration } from "../schedule/duration.js";
import { DEFAULT_CONCURRENCY, DEFAULT_DRAIN_TIMEOUT } from "./executor.js";
import type { AppContext, Middleware } from "./run.js";
import { collectTasks, type Tasks } from "./task.js";

export interface StartExecutorOptions<Context = AppContext> {
  /** The pool that it joins; "default" if left out. */
  name?: string;
  tasks: Tasks;
  /** Shared with the schedulers; `CARILLON_SECRET` if left out. */
  secret?: string | string[];
  /** How many tasks run at once; 100 if left out. */
  concurrency?: number;
  /** Any node, or a load balancer in front of them. The executor finds the others. */
  scheduler?: string | string[];
  /** `zookeeper://host:port[,host:port][/chroot]`, in place of `scheduler`. Needs `listen`. */
  registry?: string;
  /** `user:password` for ZooKeeper's digest authentication. */
  registryAuth?: string;
  /** `HOST:PORT` on which nodes dial it. */
  listen?: string;
  /** The address to register, if nodes reach it under another than the one bound. */
  advertise?: string;
  cluster?: string;
  /** PEM text, for `listen`. */
  tls?: { cert: string; key: string };
  /** PEM text of the authorities that the schedulers' certificates are checked against. */
  ca?: string;
  /** How long `stop` lets running tasks go on; 30 s if left out. */
  drainTimeout?: Duration;
  /** `HOST:PORT` for /health/live, /health/ready and /metrics. */
  healthListen?: string;
  middleware?: readonly Middleware<Context>[];
  context?: Context;
  logger?: Logger;
}

const texts = z.union([z.string(), z.array(z.string())]);
const isFunction = (value: unknown): boolean => typeof value === "function";

export const middlewareSchema = z.array(z.custom<Middleware<never>>(isFunction, "must be a function (run, next)"));

const optionsSchema = z.strictObject({
  name: nameSchema.default(DEFAULT_POOL),
  tasks: z.custom<Tasks>((value) => typeof value === "object" && value !== null, "must be a list of tasks or a module"),
  // Custom, because the usual message shows the value.
  secret: z.custom<string | string[]>((value) => texts.safeParse(value).success, "must be text").optional(),
  concurrency: z.int().min(1).max(1_000_000).default(DEFAULT_CONCURRENCY),
  scheduler: texts.optional(),
  registry: z.string().startsWith("zookeeper://", "must look like zookeeper://host:2181").optional(),
  registryAuth: z.string().optional(),
  listen: z.string().optional(),
  advertise: z.string().optional(),
  cluster: nameSchema.default("default"),
  tls: z.strictObject({ cert: z.string(), key: z.string() }).optional(),
  ca: z.string().includes("-----BEGIN", "must be PEM text, not a file's name").optional(),
  drainTimeout: z.union([z.int().min(0), durationSchema]).default(DEFAULT_DRAIN_TIMEOUT),
  healthListen: z.string().optional(),
  middleware: middlewareSchema.optional(),
  context: z.unknown().optional(),
  logger: z
    .custom<Logger>(
      (value) => LOG_LEVELS.every((level) => level === "silent" || isFunction(Reflect.get(Object(value), level))),
      "must have the methods debug, info, warn and error",
    )
    .optional(),
});

export type ExecutorSettings = z.output<typeof optionsSchema> & { secrets: string[]; seeds: string[] };

export function checkOptions(options: unknown): ExecutorSettings {
  const settings = validate(optionsSchema, options);
  const { scheduler = [], registry, secret = process.env.CARILLON_SECRET } = settings;
  const seeds = [scheduler].flat().flatMap((list) => list.split(",").map((seed) => seed.trim()));
  for (const seed of seeds) parseAddress(seed);
  if (seeds.length > 0 === (registry !== undefined)) {
    throw new CarillonError("invalid", "An executor needs either a scheduler's URL or a registry, and not both");
  }
  if (registry !== undefined && settings.listen === undefined) {
    throw invalidInput([
      { path: ["listen"], message: "is required with a registry: the schedulers dial the executor" },
    ]);
  }
  const meant = registry === undefined ? (["listen", "advertise", "tls", "registryAuth"] as const) : (["ca"] as const);
  const stray = meant.find((key) => settings[key] !== undefined);
  if (stray) {
    const message = `goes only with ${registry === undefined ? "a registry" : "a scheduler's URL"}`;
    throw invalidInput([{ path: [stray], message }]);
  }
  if (secret === undefined) {
    throw new CarillonError("invalid", "An executor needs the schedulers' secret; give it, or set CARILLON_SECRET");
  }
  const tasks = collectTasks(settings.tasks);
  if (tasks.length === 0) throw invalidInput([{ path: ["tasks"], message: "holds no task" }]);
  return { ...settings, tasks, seeds, secrets: parseSecrets(secret) };
}
