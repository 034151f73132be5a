import type { Command } from "commander";
import { describeChange } from "../model/describe-change.js";
import { CarillonError } from "../model/errors.js";
import type { FieldChanges } from "../model/field-change.js";
import { jobLabel } from "../model/job-label.js";
import type { JobHistoryEntry } from "../operations/jobs/history.js";
import { apiCommand, type Call, found, withApi } from "./kit/api.js";
import { flag } from "./kit/environment.js";
import { findJob, groupFlag } from "./kit/job.js";
import { type Cell, printFile, table, time } from "./kit/output.js";
import { limitFlag, readList } from "./kit/pages.js";

interface Flags {
  group?: string;
  limit?: number;
  force?: boolean;
  dryRun?: boolean;
}

function versionFrom(text: string): number {
  if (/^v?\d+$/.test(text)) return Number(text.replace("v", ""));
  throw new CarillonError("invalid", `"${text}" is not a version; \`carillon jobs history JOB\` lists their numbers`);
}

function linesOf({ changes = [], omitted }: FieldChanges): string[] {
  const lines = changes.map((change) => `${change.field}: ${describeChange(change)}`);
  return omitted ? [...lines, `and ${omitted} more`] : lines;
}

function eventOf({ event, scope, trigger, restored, bulk }: JobHistoryEntry): string {
  if (restored) return `restored version ${restored}`;
  const held = { trigger: ` the trigger ${trigger}`, job: "", group: " its group", all: " everything" };
  return event.replace("-", " ") + (scope ? held[scope] : "") + (bulk ? " in bulk" : "");
}

function rowsOf(entry: JobHistoryEntry): Cell[][] {
  const [first = "", ...others] = linesOf(entry);
  return [
    [time(entry.at), entry.version, entry.actor, eventOf(entry), first],
    ...others.map((line) => ["", "", "", "", line]),
  ];
}

async function history({ api, args: [text, version], flags, show }: Call<Flags>): Promise<void> {
  const key = await findJob(api, text!, flags.group);
  if (version !== undefined) {
    const job = await api.jobs.getVersion(key, versionFrom(version));
    const jobs = [found(job, `stored version ${version} of the job "${jobLabel(key)}"`)];
    const { formatJobsFile } = await import("../files/index.js");
    return printFile(formatJobsFile({ jobs }, flags.json ? "json" : "yaml", { omitDefaults: true }));
  }
  const entries = await readList("changes", (page) => api.jobs.history(key, page), flags.limit);
  await show(entries, () => table([["TIME", "VERSION", "ACTOR", "EVENT", "CHANGES"], ...entries.flatMap(rowsOf)]));
}

async function restore({ api, args: [text, version], flags, show }: Call<Flags>): Promise<void> {
  const key = await findJob(api, text!, flags.group);
  const { force, dryRun } = flags;
  const restored = await api.jobs.restore(key, versionFrom(version!), { force, dryRun });
  await show(restored, () => {
    const what = `version ${versionFrom(version!)} of ${jobLabel(key)}`;
    if (restored.outcome === "unchanged") return `The job already has the definition of ${what}`;
    const head = dryRun ? `Dry run, so nothing was changed. It would restore ${what}` : `Restored ${what}`;
    return [head, ...linesOf(restored), `Next fire: ${time(restored.nextAfter) ?? "none"}`].join("\n");
  });
}

export function addHistoryCommands(jobs: Command): void {
  apiCommand(jobs, "history <job> [version]", "list a job's changes, or print one of its versions as a jobs file", [
    "carillon jobs history billing/settle",
    "carillon jobs history billing/settle 3",
  ])
    .addOption(groupFlag())
    .addOption(limitFlag(50))
    .action(withApi(history));
  apiCommand(jobs, "restore <job> <version>", "put a past version of a job again, even of a deleted one", [
    "carillon jobs restore billing/settle 3 --dry-run",
  ])
    .addOption(groupFlag())
    .option("--dry-run", "show what would change")
    .addOption(flag("--force", "take the job over from a jobs file or a task's declaration", { drastic: true }))
    .action(withApi(restore));
}
