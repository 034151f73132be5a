import type { Command } from "commander";
import { addCommand } from "./kit/command.js";
import { setting } from "./kit/environment.js";
import {
  addFlags,
  adminTokenFlag,
  DEFAULT_LISTEN,
  DEV_STORE,
  logFlags,
  secretFlag,
  storeFlags,
  STORES,
  taskFlags,
} from "./kit/settings.js";
import { SUPERVISED } from "./dev/messages.js";
import type { DevFlags } from "./dev/run.js";

async function dev(path: string, flags: DevFlags): Promise<void> {
  const isChild = SUPERVISED in process.env;
  // What a task starts must not take itself for the child.
  delete process.env[SUPERVISED];
  if (flags.reload && !isChild) return (await import("./dev/supervisor.js")).superviseDev(path, flags);
  const supervisor = isChild ? new (await import("./dev/supervised.js")).SupervisorLink() : undefined;
  return (await import("./dev/run.js")).runDev(path, flags, supervisor);
}

export function addDevCommand(program: Command): void {
  const command = addCommand(program, "dev <tasks-file>", "run a scheduler, an executor and the dashboard in one", [
    "carillon dev tasks.ts",
    "carillon dev tasks.ts --jobs jobs.yaml --store memory:",
  ]);
  addFlags(
    command,
    setting("--jobs <file>", "a jobs file to apply before anything fires"),
    setting("--listen <host:port>", `where the dashboard is served (default: ${DEFAULT_LISTEN}, or any free port)`),
    // Not CARILLON_STORE: dev makes the store follow the code, and must never do that to production by accident.
    storeFlags({ shared: false, description: `${STORES} (default: ${DEV_STORE})` }),
    secretFlag(),
    adminTokenFlag(),
    taskFlags(),
    logFlags("warn"),
  )
    .option("--no-reload", "do not watch the files, and run in one process, as for a debugger")
    .action(dev);
}
