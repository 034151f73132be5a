import type { Command } from "commander";
import { CarillonError } from "../model/errors.js";
import { addCommand, words } from "./kit/command.js";
import { isTyped, setting } from "./kit/environment.js";
import { serve } from "./kit/serve.js";
import {
  addFlags,
  type LinkFlags,
  linkFlags,
  linkOptions,
  type LogFlags,
  logFlags,
  loggerFor,
  taskFlags,
} from "./kit/settings.js";

interface Flags extends LinkFlags, LogFlags {
  name?: string;
  hostname?: string;
  labels?: string[];
  scheduler?: string;
  config?: string;
  cluster?: string;
  healthListen?: string;
  concurrency?: number;
  drainTimeout?: string;
}

/** The flags of each way to meet the schedulers. The first of each chooses it. */
const DIALLING = ["scheduler", "ca"] as const;
const LISTENING = ["registry", "registryAuth", "listen", "advertise", "tlsCert", "tlsKey"] as const;

/** Typed flags outrank the properties file, which outranks the environment. */
async function settleFlags(command: Command): Promise<Flags> {
  const flags = { ...command.opts<Flags>() };
  const file =
    flags.config === undefined ? {} : await (await import("../files/index.js")).readExecutorProperties(flags.config);
  for (const key of Object.keys(file) as (keyof typeof file)[]) if (!isTyped(command, key)) flags[key] = file[key];

  const rank = (key: "scheduler" | "registry"): number =>
    isTyped(command, key) ? 3 : key in file ? 2 : Number(flags[key] !== undefined);
  const lead = rank("scheduler") - rank("registry");
  if (lead === 0) {
    const fault = flags.scheduler === undefined ? "" : ", not both";
    throw new CarillonError("invalid", `Give either --scheduler URL, or --registry URL and --listen HOST:PORT${fault}`);
  }
  // What is set for the other way is left out, unless it was typed and so deserves an error.
  for (const key of lead > 0 ? LISTENING : DIALLING) if (!isTyped(command, key)) delete flags[key];
  return flags;
}

async function runExecutor(path: string, further: string[], _flags: Flags, command: Command): Promise<void> {
  const flags = await settleFlags(command);
  const { name = "default", hostname, labels, scheduler, cluster, healthListen, concurrency, drainTimeout } = flags;
  const options = { ...linkOptions(flags), name, scheduler, cluster, healthListen, concurrency, drainTimeout };
  const logger = await loggerFor(flags);
  const { loadTasks } = await import("./kit/tasks.js");
  const { containUnhandledErrors } = await import("../executor/uncaught.js");
  const { launchExecutor } = await import("../executor/start.js");
  const file = await loadTasks(path, logger, further);
  containUnhandledErrors(logger);

  await serve(logger, async ({ signal }) => {
    const executor = await launchExecutor({ ...options, hostname, labels, ...file, logger }, signal);
    const { id, address, healthUrl } = executor;
    const tasks = file.tasks.map((task) => task.name);
    logger.info(
      { executor: id, pool: name, address, healthUrl, tasks },
      `Executor started in the pool ${name}${address ? ` at ${address}` : ""}, with the tasks ${tasks.join(", ")}`,
    );
    return executor;
  });
}

export function addExecutorCommand(program: Command): void {
  const command = addCommand(
    program,
    "executor <tasks-file> [more...]",
    "run the tasks that a TypeScript or JavaScript file exports, or the commands in YAML files",
    [
      "carillon executor tasks.ts --name billing --scheduler http://scheduler:7420",
      "carillon executor tasks.ts --name billing --registry zookeeper://zk:2181 --listen 0.0.0.0:7421",
      "carillon executor web.yaml own.yaml --name servers --labels web --scheduler http://scheduler:7420",
      "carillon executor tasks.ts --config executor.properties",
    ],
  )
    .option("--name <pool>", "the pool that it joins (default: default)")
    .option("--labels <list>", "what jobs can ask for, separated by commas", words)
    .option("--hostname <name>", "the host that history names and jobs can ask for (default: this machine's)")
    .addOption(setting("--scheduler <url>", "any node, or several separated by commas; it finds the others"))
    .option("--listen <host:port>", "with --registry: where the schedulers dial it")
    .option("--config <file>", "a properties file with executor_name, service_address and registry_address");
  addFlags(
    command,
    taskFlags(),
    linkFlags({ shared: false }),
    setting("--health-listen <host:port>", "where to serve /health/live, /health/ready and /metrics"),
    logFlags(),
  ).action(runExecutor);
}
