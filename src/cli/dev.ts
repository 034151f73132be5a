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
import type { DevFlags } from "./dev/run.js";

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
  ).action(async (path: string, flags: DevFlags) => (await import("./dev/run.js")).runDev(path, flags));
}
