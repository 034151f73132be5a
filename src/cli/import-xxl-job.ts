import type { Command } from "commander";
import { addCommand, repeated } from "./kit/command.js";

interface Flags {
  zone?: string;
  app?: string[];
  cutover?: string;
  json?: boolean;
}

async function importFromXxlJob(url: string, { zone, app: apps, cutover, json }: Flags): Promise<void> {
  const { importXxlJob } = await import("../xxl-job/import/index.js");
  const { formatJobsFile } = await import("../files/index.js");

  const { jobs, report } = await importXxlJob(url, { zone, apps, cutover });
  process.stdout.write(formatJobsFile({ jobs }, json ? "json" : "yaml"));
  process.stderr.write(report);
}

export function addXxlJobImport(from: Command): void {
  addCommand(from, "xxl-job", "print a jobs file for XXL-JOB's jobs, with a report on standard error", [
    "carillon import xxl-job mysql://reader@db/xxl_job --zone Asia/Shanghai > jobs.yaml",
  ])
    .argument("<database-url>", "the admin's database; its JDBC URL will do")
    .option("--zone <zone>", "the time zone of the admin's JVM, in which it reads cron")
    .option("--app <appname>", "take only this application's jobs (may be repeated)", repeated)
    .option("--cutover <time>", "give Carillon every instant from this one")
    .option("--json", "print JSON instead of YAML")
    .action(importFromXxlJob);
}
