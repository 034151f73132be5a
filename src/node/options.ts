import { hostname } from "node:os";
import { z } from "zod";
import type { AppContext } from "../executor/run.js";
import { processFields, type ProcessOptions, waitSchema } from "../executor/start-options.js";
import { collectTasks, type Task, type Tasks } from "../executor/task.js";
import { type SsoOptions, ssoSchema } from "../http/sso/settings.js";
import { parseSecrets } from "../link/secret.js";
import { CarillonError, invalidInput } from "../model/errors.js";
import { DEFAULT_POOL, nameSchema } from "../model/fields.js";
import { HIGHEST_LOG_LIMITS, WHOLE_LOG_LIMITS } from "../link/log.js";
import { LIMITS } from "../model/limits.js";
import { validate } from "../model/validate.js";
import { seedSchema } from "../operations/security/secrets.js";
import { readSecretVariable } from "../runtime/variables.js";
import { storeFields } from "../store/open.js";
import { DAY } from "../time/civil.js";
import { type Duration, toMilliseconds } from "../time/duration.js";

export interface SchedulerOptions<Context = AppContext> extends ProcessOptions<Context> {
  /** `memory:`, `sqlite:PATH`, `postgres://…` or `mysql://…`; `sqlite:.carillon/carillon.db` if left out, except in production. */
  store?: string;
  /** What the store's table names start with; `carillon_` if left out. */
  tablePrefix?: string;
  /** A secret to accept as an admin's token, until it is revoked; `CARILLON_ADMIN_TOKEN` if left out. */
  adminToken?: string;
  /** With `listen`, lets people sign in to the dashboard through an OpenID Connect provider. */
  sso?: SsoOptions;
  /** A label for people. Two nodes with the same one are still two nodes. */
  name?: string;
  /** Tasks to run in this process, with `concurrency`, `middleware`, `context` and `drainTimeout`. */
  tasks?: Tasks;
  /** The pool that `tasks` join; "default" if left out. */
  pool?: string;
  /** Start without firing, until `activate` is called. */
  standby?: boolean;
  /** Fire nothing for this long after starting. */
  startDelay?: Duration;
  retention?: {
    /** How long finished runs are kept; 7 days if left out. */
    maxAge?: Duration;
    /** The same for runs that failed, timed out or were lost; 30 days, or `maxAge` if that is longer. */
    failureMaxAge?: Duration;
    /** How many of each job's latest runs are kept, and as many earlier failures; 1,000 if left out. */
    maxRunsPerJob?: number;
    /** How many lines of each attempt's log are kept, from its start and its end; 10,000 if left out. */
    maxLogLines?: number;
    /** The same in bytes; 1 MiB if left out. */
    maxLogBytes?: number;
  };
}

const milliseconds = waitSchema.transform(toMilliseconds);

const optionsSchema = z.strictObject({
  ...processFields,
  ...storeFields,
  name: nameSchema.optional(),
  adminToken: seedSchema.optional().prefault(() => readSecretVariable("CARILLON_ADMIN_TOKEN") || undefined),
  sso: ssoSchema.optional(),
  tasks: processFields.tasks.optional(),
  pool: nameSchema.default(DEFAULT_POOL),
  standby: z.boolean().default(false),
  startDelay: milliseconds.default(0),
  retention: z
    .strictObject({
      maxAge: milliseconds.default(7 * DAY),
      failureMaxAge: milliseconds.optional(),
      maxRunsPerJob: z.int().min(1).max(100_000_000).default(1000),
      maxLogLines: z.int().min(10).max(HIGHEST_LOG_LIMITS.lines).default(LIMITS.logLines),
      maxLogBytes: z.int().min(WHOLE_LOG_LIMITS.bytes).max(HIGHEST_LOG_LIMITS.bytes).default(LIMITS.logText),
    })
    .transform((policy) => ({ ...policy, failureMaxAge: policy.failureMaxAge ?? Math.max(policy.maxAge, 30 * DAY) }))
    .prefault({}),
});

export type SchedulerSettings = Omit<z.output<typeof optionsSchema>, "tasks" | "name"> & {
  name: string;
  tasks: Task[];
  /** Empty if there is no secret, and so no executor but the one in this process. */
  secrets: string[];
};

export function checkOptions(options: unknown): SchedulerSettings {
  const settings = validate(optionsSchema, options);
  if (process.env.NODE_ENV === "production" && (options as SchedulerOptions).store === undefined) {
    const message = `is required in production, where replicas that each fell back on ${settings.store} would each fire every job`;
    throw invalidInput([{ path: ["store"], message }]);
  }
  const { listen, registry } = settings;
  const misplaced =
    listen === undefined
      ? (["advertise", "tls", "sso"] as const).find((key) => settings[key] !== undefined)
      : undefined;
  if (misplaced) throw invalidInput([{ path: [misplaced], message: "goes only with listen" }]);

  const secret = settings.secret ?? readSecretVariable("CARILLON_SECRET");
  if (secret === undefined && registry !== undefined) {
    throw new CarillonError(
      "invalid",
      "A scheduler with a registry needs its executors' secret; give it, or set CARILLON_SECRET",
    );
  }
  return {
    ...settings,
    name: settings.name ?? `${hostname()}:${process.pid}`,
    tasks: settings.tasks ? collectTasks(settings.tasks) : [],
    secrets: secret === undefined ? [] : parseSecrets(secret),
  };
}
