import type { Command } from "commander";
import { CarillonError } from "../model/errors.js";
import { addCommand, wholeNumber } from "./kit/command.js";
import { setting } from "./kit/environment.js";
import { serve } from "./kit/serve.js";
import {
  addFlags,
  caFlag,
  clusterFlag,
  type LinkFlags,
  linkOptions,
  type LogFlags,
  logFlags,
  loggerFor,
  secretFlag,
  tlsFlags,
} from "./kit/settings.js";

interface Flags extends LinkFlags, LogFlags {
  listen: string;
  scheduler?: string;
  xxlJobToken?: string;
  name?: string;
  cluster?: string;
  concurrency?: number;
}

async function runGateway(flags: Flags): Promise<void> {
  const { listen, scheduler, xxlJobToken: token } = flags;
  if (scheduler === undefined) throw new CarillonError("invalid", "Give --scheduler URL, the address of any node");
  const options = { ...flags, ...linkOptions(flags), listen, scheduler, token };
  const logger = await loggerFor(flags);
  const { startGateway } = await import("../xxl-job/gateway/start.js");
  await serve(logger, async () => {
    const gateway = await startGateway({ ...options, logger });
    logger.info({ url: gateway.url }, `Gateway for XXL-JOB listening on ${gateway.url}`);
    return gateway;
  });
}

export function addGatewayCommand(program: Command): void {
  const gateway = program.command("gateway").description("give work to another scheduler's executors");
  const command = addCommand(gateway, "xxl-job", "stand in for XXL-JOB's admin, so that its executors run jobs", [
    "carillon gateway xxl-job --listen 0.0.0.0:8080 --scheduler http://scheduler:7420",
  ])
    .option("--listen <host:port>", "where executors call it", "127.0.0.1:8080")
    .addOption(setting("--scheduler <url>", "any node, or several separated by commas; it finds the others"))
    .addOption(setting("--xxl-job-token <token>", "the executors' access token", { secret: true }))
    .option("--name <name>", "gateways of one name stand in for each other (default: xxl-job)")
    .option("--concurrency <n>", "how many runs each instance has at once (default: 100)", wholeNumber);
  addFlags(command, secretFlag(), tlsFlags({ shared: false }), caFlag(), clusterFlag(), logFlags()).action(runGateway);
}
