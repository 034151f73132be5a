import type { Command } from "commander";
import { CarillonError } from "../model/errors.js";
import { jobLabel } from "../model/job-label.js";
import type { Api } from "../operations/api.js";
import { apiCommand, withApi } from "./kit/api.js";
import { flag } from "./kit/environment.js";
import { type Cell, plural, table, time, withProgress } from "./kit/output.js";

interface Flags {
  dryRun?: boolean;
  prune?: boolean;
  force?: boolean;
  source?: string;
}

type Applied = Awaited<ReturnType<Api["jobs"]["apply"]>>;

async function describeChanges({ jobs, replanned, calendars }: Applied, dryRun: boolean | undefined): Promise<string> {
  const changed = <T extends { outcome: string }>(all: T[]): T[] => all.filter((each) => each.outcome !== "unchanged");
  const row = (job: Applied["jobs"][number], change: string = job.outcome): Cell[] => [
    change,
    jobLabel(job),
    time(job.nextBefore),
    time(job.nextAfter),
    job.fields?.join(", "),
  ];
  const rows = [
    ...changed(calendars).map(({ name, outcome }) => [outcome, `calendar ${name}`]),
    ...changed(jobs).map((job) => row(job)),
    ...replanned.map((job) => row(job, "replanned")),
  ];
  const counts = ["created", "updated", "deleted", "unchanged"].flatMap((outcome) => {
    const count = jobs.filter((job) => job.outcome === outcome).length;
    return count > 0 ? `${plural(count, "job")} ${outcome}` : [];
  });
  const summary = `${dryRun ? "Dry run, so nothing was changed. It would leave " : ""}${counts.join(", ") || "0 jobs"}.`;
  if (rows.length === 0) return summary;
  return `${await table([["CHANGE", "NAME", "NEXT FIRE BEFORE", "NEXT FIRE AFTER", "FIELDS"], ...rows])}\n\n${summary}`;
}

function unnamedSource(name: string): CarillonError {
  return new CarillonError(
    "invalid",
    `--prune needs a source that was named, or it would delete the jobs of every other file called ${name}. ` +
      "Add `source: NAME` to the file, or give --source NAME. Jobs that the file has already put move to that source " +
      "when it is applied once with --force.",
  );
}

export function addApplyCommand(program: Command): void {
  apiCommand(program, "apply <file>", "make the stored jobs match a YAML or JSON jobs file, all or none", [
    "carillon apply jobs.yaml --dry-run",
    "carillon apply jobs.yaml --source billing --prune",
  ])
    .option("--dry-run", "show what would change, with next fires before and after")
    .addOption(flag("--prune", "delete the jobs of a named source that the file no longer has", { drastic: true }))
    .addOption(flag("--force", "take over jobs and calendars that another source, or a hand, put", { drastic: true }))
    .addOption(
      flag("--source <name>", "the jobs' owner (default: the file's `source`, or its name)", { drastic: true }),
    )
    .action(
      withApi<Flags>(async ({ api, args: [path], flags: { dryRun, prune, force, source }, show }) => {
        const applied = await withProgress(`Applying ${path}`, async () => {
          const file = await (await import("../files/index.js")).readJobsFile(path!);
          if (prune && source === undefined && !file.sourceIsNamed) throw unnamedSource(file.source);
          return api.jobs.apply(file, { dryRun, prune, force, source }).catch((error: unknown) => {
            throw file.locate(error);
          });
        });
        await show(applied, () => describeChanges(applied, dryRun));
      }),
    );
}
