/** Every start of the command loads the modules named here, so they import anything heavy inside their actions. */
import { Command } from "commander";
import { VERSION } from "../runtime/version.js";
import { addAccessCommands } from "./access.js";
import { addAlertsCommand } from "./alerts.js";
import { addApplyCommand } from "./apply.js";
import { addBackfillCommands } from "./backfill.js";
import { addCalendarsCommand } from "./calendars.js";
import { addClusterCommands } from "./cluster.js";
import { addDevCommand } from "./dev.js";
import { addExecutorCommand } from "./executor.js";
import { addExplainCommand } from "./explain.js";
import { addForecastCommand } from "./forecast.js";
import { addGatewayCommand } from "./gateway.js";
import { addImportCommand } from "./import.js";
import { addJobsCommand } from "./jobs.js";
import { withExamples } from "./kit/command.js";
import { configure } from "./kit/run.js";
import { addLimitsCommand } from "./limits.js";
import { addMigrateCommand } from "./migrate.js";
import { addNextCommand } from "./next.js";
import { addRunsCommand } from "./runs.js";
import { addSchedulerCommand } from "./scheduler.js";

const COMMANDS = [
  addDevCommand,
  addSchedulerCommand,
  addExecutorCommand,
  addGatewayCommand,
  addNextCommand,
  addApplyCommand,
  addJobsCommand,
  addRunsCommand,
  addLimitsCommand,
  addExplainCommand,
  addForecastCommand,
  addBackfillCommands,
  addCalendarsCommand,
  addClusterCommands,
  addAlertsCommand,
  addAccessCommands,
  addMigrateCommand,
  addImportCommand,
];

export function createProgram(): Command {
  const program = configure(new Command("carillon").description("A distributed job scheduler").version(VERSION));
  for (const add of COMMANDS) add(program);
  return withExamples(program, [
    "carillon dev tasks.ts",
    'carillon next "0 9 * * MON-FRI" --zone Europe/Berlin',
    "carillon help scheduler",
  ]);
}
