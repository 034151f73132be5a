import { cpus, loadavg } from "node:os";
import { Argument, Command } from "commander";
import { type Options, withOptions } from "./harness/options.js";
import { checkPeerNames } from "./harness/peers.js";
import { format, printTargets, type Target } from "./harness/report.js";
import { stopServers } from "./harness/stores.js";
import { timed } from "./harness/time.js";
import { burst } from "./workloads/burst.js";
import { calls } from "./workloads/calls.js";
import { children } from "./workloads/children.js";
import { cron } from "./workloads/cron.js";
import { forecast } from "./workloads/forecast.js";
import { limits } from "./workloads/limits.js";
import { nodes } from "./workloads/nodes.js";
import { pages } from "./workloads/pages.js";
import { soak } from "./workloads/soak.js";
import { latency, maxRate, steady } from "./workloads/steady.js";
import { stored } from "./workloads/stored.js";
import { tasks } from "./workloads/tasks.js";
import { wide } from "./workloads/wide/index.js";

const WORKLOADS: Record<string, (options: Options) => Promise<Target[]>> = {
  burst,
  calls,
  tasks,
  children,
  limits,
  steady,
  "max-rate": maxRate,
  latency,
  cron,
  stored,
  forecast,
  nodes,
  soak,
  wide,
  pages,
};

const command = withOptions(new Command("npm run bench --"))
  .description("Measures Carillon. bench/README.md describes the workloads.")
  .addArgument(new Argument("[workloads...]").choices(Object.keys(WORKLOADS)).default(["burst"], "burst"))
  .parse();
const options = command.opts<Options>();

try {
  checkPeerNames(options);
  console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}, load ${format(loadavg()[0])}`);
  const targets: Target[] = [];
  for (const name of command.processedArgs[0] as string[]) {
    const took = await timed(async () => targets.push(...(await WORKLOADS[name]!(options))));
    console.error(`${name} took ${format(took / 1000)} s`);
  }
  printTargets(targets);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
} finally {
  await stopServers();
}
