import { readFileSync, statSync, writeFileSync } from "node:fs";
import type { Command } from "commander";
import type { ImportOptions as CrontabOptions } from "../crontab/index.js";
import { CarillonError, messageOf } from "../model/errors.js";
import { addXxlJobImport } from "./import-xxl-job.js";
import { addCommand, repeated, words } from "./kit/command.js";

interface Flags {
  zone?: string;
  executor?: string;
  json?: boolean;
  envOut?: string;
  tasksOut?: string;
  cutover?: string;
  group?: string[];
  profile?: string[];
  tablePrefix?: string;
  schedulerName?: string;
}

/** These files are made to be edited, so one that holds anything else is never overwritten. */
function writeNew(path: string | undefined, text: string, mode?: number): void {
  if (path === undefined) return;
  try {
    const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
    if (isFile && ![text, ""].includes(readFileSync(path, "utf8")))
      throw new Error("exists already; remove it, or name another file");
    writeFileSync(path, text, { mode });
  } catch (error) {
    throw new CarillonError("invalid", `${path}: ${messageOf(error)}`);
  }
}

async function importFromQuartz(sources: string[], flags: Flags): Promise<void> {
  const { importQuartz } = await import("../quartz/index.js");
  const { formatJobsFile } = await import("../files/index.js");

  const imported = await importQuartz(sources, { ...flags, groups: flags.group, profiles: flags.profile });
  const variables = Object.entries(imported.environment).map(([name, value]) => `${name}=${value}\n`);
  writeNew(flags.envOut, variables.join(""));
  writeNew(flags.tasksOut, imported.tasks);
  process.stdout.write(formatJobsFile(imported.file, flags.json ? "json" : "yaml"));
  process.stderr.write(imported.report);
}

async function importFromCrontabs(
  paths: string[],
  flags: CrontabOptions & { json?: boolean; commandsOut: string },
): Promise<void> {
  const { importCrontabs } = await import("../crontab/index.js");
  const { formatJobsFile, toYaml } = await import("../files/index.js");

  const imported = await importCrontabs(paths, flags);
  // Commands often hold passwords, and cron let only their owner read them.
  writeNew(flags.commandsOut, toYaml(imported.commands), 0o600);
  process.stdout.write(formatJobsFile(imported.file, flags.json ? "json" : "yaml"));
  process.stderr.write(`${imported.report}The commands are in ${flags.commandsOut}, for "carillon executor".\n`);
}

function addCrontabCommand(from: Command): void {
  const command = addCommand(
    from,
    "crontab",
    "print a jobs file for crontabs, and write their commands to a commands file",
    [
      "carillon import crontab /etc/crontab /etc/cron.d /var/spool/cron --zone UTC --executor servers > jobs.yaml",
      "crontab -l | carillon import crontab - --user deploy --zone Asia/Shanghai --hosts web1,web2 --group web > web.yaml",
    ],
  );
  command
    .argument("<file...>", "crontabs, or folders of them; - is standard input")
    .option("--zone <zone>", "the time zone of cron's host")
    .option("--executor <pool>", "the pool that will run the jobs")
    .option("--commands-out <file>", "where to write the commands", "commands.yaml")
    .option("--json", "print JSON instead of YAML")
    .option("--user <name>", "whose crontab a file is, if its place does not say")
    .addOption(
      command.createOption("--system", "such a file names a user on each line, as /etc/crontab does").conflicts("user"),
    )
    .addOption(
      command
        .createOption("--cron <kind>", "which cron ran them, for the few things that differ")
        .choices(["debian", "cronie"]),
    )
    .option("--hosts <list>", "the hosts that run them, separated by commas (default: this machine)", words)
    .option("--labels <list>", "run them on every executor that has these labels", words)
    .option("--group <group>", "the jobs' group (default: the host, or the labels)")
    .option("--cutover <time>", "give Carillon every instant from this one")
    .action(importFromCrontabs);
}

export function addImportCommand(program: Command): void {
  const from = program.command("import").description("turn another scheduler's jobs into a jobs file");
  addCommand(from, "quartz", "print a jobs file for Quartz's jobs, with a report on standard error", [
    "carillon import quartz postgres://reader@db/app --zone Europe/Berlin > jobs.yaml",
    "carillon import quartz spring.xml app.properties --zone UTC --tasks-out tasks.ts > jobs.yaml",
  ])
    .argument(
      "<source...>",
      "the URL of Quartz's database, Quartz or Spring XML files, and .properties or Spring Boot's YAML files",
    )
    .option("--zone <zone>", "the time zone of Quartz's host, for whatever has none of its own")
    .option("--executor <pool>", "the pool that will run the jobs")
    .option("--json", "print JSON instead of YAML")
    .option("--env-out <file>", "write Quartz's settings as environment variables")
    .option("--tasks-out <file>", "write a tasks file that runs the job classes through the Java adapter")
    .option("--cutover <time>", "give Carillon every instant from this one, and say how to stop Quartz there")
    .option("--group <group>", "take only the jobs of this group (may be repeated)", repeated)
    .option("--scheduler-name <name>", "take only this scheduler, if the sources hold several")
    .option("--table-prefix <prefix>", "which tables to read, if the database holds several sets")
    .option("--profile <profile>", "an active Spring profile (may be repeated)", repeated)
    .action(importFromQuartz);
  addXxlJobImport(from);
  addCrontabCommand(from);
}
