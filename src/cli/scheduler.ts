import type { Command } from "commander";
import type { SsoOptions } from "../http/sso/settings.js";
import type { Api } from "../operations/api.js";
import { addCommand, wholeNumber } from "./kit/command.js";
import { setting } from "./kit/environment.js";
import { serve } from "./kit/serve.js";
import {
  addFlags,
  adminTokenFlag,
  DEFAULT_LISTEN,
  type LinkFlags,
  linkFlags,
  linkOptions,
  type LogFlags,
  logFlags,
  loggerFor,
  requireStoreFlag,
  type StoreFlags,
  storeFlags,
  storeOptions,
} from "./kit/settings.js";

interface Flags extends StoreFlags, LinkFlags, LogFlags {
  jobs?: string;
  adminToken?: string;
  sso?: string;
  ssoClientSecret?: string;
  name?: string;
  standby?: boolean;
  startDelay?: string;
  maxAge?: string;
  failureMaxAge?: string;
  maxRunsPerJob?: number;
  maxLogLines?: number;
  maxLogBytes?: number;
}

/** The command that makes a token on this store. A server's URL may hold a password, so it is not shown. */
function tokenHint({ store, cluster, tablePrefix }: StoreFlags): string {
  if (store?.endsWith("memory:")) return "CARILLON_ADMIN_TOKEN, at the next start";
  const given = { store: store && (store.startsWith("sqlite:") ? store : "URL"), cluster, "table-prefix": tablePrefix };
  const flags = Object.entries(given).flatMap(([name, value]) => (value ? `--${name} ${value}` : []));
  return ["carillon tokens create", ...flags].join(" ");
}

async function ssoOptions({ sso: path, ssoClientSecret }: Flags): Promise<SsoOptions | undefined> {
  if (path === undefined) return undefined;
  const file = await (await import("../files/sso.js")).readSsoFile(path);
  return { ...file, clientSecret: ssoClientSecret ?? file.clientSecret };
}

async function runScheduler(flags: Flags): Promise<void> {
  const link = linkOptions(flags);
  const { adminToken, name, standby, startDelay, maxAge, failureMaxAge, maxRunsPerJob, maxLogLines, maxLogBytes } =
    flags;
  const file =
    flags.jobs === undefined ? undefined : await (await import("../files/index.js")).readJobsFile(flags.jobs);
  const sso = await ssoOptions(flags);
  const logger = await loggerFor(flags);
  const retention = { maxAge, failureMaxAge, maxRunsPerJob, maxLogLines, maxLogBytes };
  const options = { ...storeOptions(flags), ...link, adminToken, sso, name, standby, startDelay, retention, logger };
  const { launch } = await import("../node/start.js");
  const { applyAtStart } = await import("./startup-jobs.js");
  // These reads are made before the node starts, because afterwards a failure of the store must not end the process.
  const prepare = async (api: Api): Promise<void> => {
    if (file) await applyAtStart(api, file, logger);
    if (sso || (await api.tokens.list()).some((token) => token.state === "active")) return;
    logger.warn({}, `No token exists, so nobody can use the API or the dashboard. Make one with: ${tokenHint(flags)}`);
  };

  await serve(logger, async () => (await launch(options, { prepare })).scheduler);
}

export function addSchedulerCommand(program: Command): void {
  const command = addCommand(program, "scheduler", "run a scheduler node; several on one store form a cluster", [
    "export CARILLON_SECRET=$(openssl rand -hex 32)",
    "carillon scheduler --store sqlite:carillon.db --jobs jobs.yaml",
    "carillon scheduler --store postgres://db/carillon --listen 0.0.0.0:7420",
    "carillon scheduler --store mysql://db/carillon --registry zookeeper://zk1:2181,zk2:2181",
  ]);
  addFlags(
    command,
    storeFlags(),
    requireStoreFlag(),
    setting("--listen <host:port>", "where the API, the dashboard and executors reach it").default(DEFAULT_LISTEN),
    setting("--jobs <file>", "a jobs file to apply before anything fires"),
    adminTokenFlag(),
    setting("--sso <file>", "the provider and the rules for single sign-on to the dashboard"),
    setting("--sso-client-secret <secret>", "the secret that the provider gave this client", { secret: true }),
    linkFlags({ shared: true }),
    command.createOption("--name <label>", "what to call this node (default: its host and process id)"),
    setting("--standby", "fire nothing until `carillon nodes activate`"),
    setting("--start-delay <duration>", "fire nothing for this long after starting"),
    setting("--max-age <duration>", "how long finished runs are kept (default: 7d)"),
    setting("--failure-max-age <duration>", "how long failed, timed-out and lost runs are kept (default: 30d)"),
    setting("--max-runs-per-job <n>", "how many runs of each job are kept (default: 1000)").argParser(wholeNumber),
    setting("--max-log-lines <n>", "how many lines of an attempt's log are kept (default: 10000)").argParser(
      wholeNumber,
    ),
    setting("--max-log-bytes <n>", "the same in bytes (default: 1048576)").argParser(wholeNumber),
    logFlags(),
  ).action(runScheduler);
}
