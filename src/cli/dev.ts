import type { Command } from "commander";
import { addCommand } from "./kit/command.js";
import { setting } from "./kit/environment.js";
import {
  addFlags,
  adminTokenFlag,
  DEFAULT_LISTEN,
  logFlags,
  secretFlag,
  storeFlags,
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
    // Not CARILLON_STORE: dev makes the store follow the code, which must never befall production by accident.
    storeFlags({ shared: false }),
    secretFlag(),
    adminTokenFlag(),
    taskFlags(),
    logFlags("warn"),
  ).action(async (path: string, flags: DevFlags) => (await import("./dev/run.js")).runDev(path, flags));
}
