import type { Command } from "commander";
import { printable } from "../runtime/printable.js";
import { apiCommand, type Call, withApi } from "./kit/api.js";
import { findJob, groupFlag, timeZoneFlag } from "./kit/job.js";

async function explain({
  api,
  args,
  flags,
  show,
}: Call<{ at?: string; timeZone?: string; group?: string }>): Promise<void> {
  const job = await findJob(api, args[0]!, flags.group);
  const explanation = await api.jobs.explain(job, { at: flags.at, timeZone: flags.timeZone });
  await show(explanation, () => explanation.answers.map(({ text }) => printable(text, " ")).join("\n"));
}

export function addExplainCommand(program: Command): void {
  apiCommand(program, "explain <job>", "say why a job ran, did not run, or is not running now", [
    "carillon explain settle",
    'carillon explain billing/settle --at "2027-10-01 02:00"',
  ])
    .option("--at <time>", "a minute, a second or a date to ask about (default: now)")
    .addOption(timeZoneFlag())
    .addOption(groupFlag())
    .action(withApi(explain));
}
