import type { Command } from "commander";
import { CarillonError } from "../model/errors.js";
import { jobLabel } from "../model/job-label.js";
import { followNewRun } from "./follow.js";
import { addHistoryCommands } from "./job-history.js";
import { apiCommand, type Call, found, withApi } from "./kit/api.js";
import { addNoun, readData } from "./kit/command.js";
import { flag } from "./kit/environment.js";
import { findJob, groupFlag } from "./kit/job.js";
import { listing, note, plural, printFile, withProgress } from "./kit/output.js";
import { limitFlag, readList } from "./kit/pages.js";

interface ListFlags {
  group?: string;
  search?: string;
  pool?: string;
  source?: string;
  paused?: boolean;
  limit?: number;
}

interface Scope {
  group?: string;
  trigger?: string;
  all?: boolean;
}

const LATEST_RUNS = 5;

async function list({ api, flags, show }: Call<ListFlags>): Promise<void> {
  const { group, search, pool, source, paused, limit } = flags;
  const filter = { group, search, pool, source, paused: paused || undefined };
  const jobs = await readList("jobs", (page) => api.jobs.list({ ...filter, ...page }), limit);
  await show(jobs, async () => (await import("./job-format.js")).listJobs(jobs));
  if ((await api.cluster.status()).paused) note("Everything is paused; `carillon jobs resume --all` lifts that");
}

async function get({ api, args: [text], flags, show }: Call<Scope>): Promise<void> {
  const key = await findJob(api, text!, flags.group);
  const job = found(await api.jobs.get(key), `job "${jobLabel(key)}"`);
  await show(job, async () => {
    const { items } = await api.runs.list({ job: key, limit: LATEST_RUNS });
    return (await import("./job-format.js")).describeJob(job, items);
  });
}

async function run(call: Call<Scope & { data?: string; wait?: boolean }>): Promise<void> {
  const { api, args, flags, show } = call;
  const data = await readData(flags.data);
  const started = await api.jobs.run(await findJob(api, args[0]!, flags.group), { data });
  await (flags.wait ? followNewRun(call, started.id) : show(started, () => started.id));
}

/** Anything wider than one job takes --all, so that a script's empty variable cannot widen what is meant. */
function requireScope({ args: [text], flags: { all, trigger } }: Call<Scope>, wider: string): void {
  if ((text === undefined) === !all) throw new CarillonError("invalid", `Name a job, or else give ${wider}`);
  if (all && trigger !== undefined) throw new CarillonError("invalid", "--trigger goes only with a job");
}

async function setPaused(verb: "pause" | "resume", call: Call<Scope>): Promise<void> {
  requireScope(call, "--all for everything, or --all --group GROUP for a group");
  const { api, args, flags, show } = call;
  const { group, trigger } = flags;
  const done = verb === "pause" ? "Paused" : "Resumed";
  if (flags.all) {
    await (group === undefined ? api.cluster[verb]() : api.groups[verb](group));
    const what = group === undefined ? "everything" : `the group ${group}`;
    return show({ group: group ?? null, paused: verb === "pause" }, () => `${done} ${what}`);
  }
  const key = await findJob(api, args[0]!, group);
  await (trigger === undefined ? api.jobs[verb](key) : api.triggers[verb](key, trigger));
  const job = found(await api.jobs.get(key), `job "${jobLabel(key)}"`);
  await show(job, () => `${done} ${trigger === undefined ? "" : `the trigger ${trigger} of `}${jobLabel(key)}`);
  const holds = job.status.triggers.flatMap((each) => ((trigger ?? each.name) === each.name ? each.pausedBy : []));
  if (verb === "resume" && holds.length > 0) note(`It is still held by a pause of: ${[...new Set(holds)].join(", ")}`);
}

async function remove(call: Call<Scope>): Promise<void> {
  const { api, args, flags, show } = call;
  const wider = "--all --group GROUP for every job in a group";
  requireScope(call, wider);
  if (flags.all) {
    if (flags.group === undefined) throw new CarillonError("invalid", `Give ${wider}`);
    const result = await withProgress("Deleting", () => api.groups.delete(flags.group!));
    return show(result, () => `Deleted ${plural(result.deleted, "job")}`);
  }
  const key = await findJob(api, args[0]!, flags.group);
  await api.jobs.delete(key);
  await show({ deleted: 1 }, () => `Deleted ${jobLabel(key)}`);
}

async function exportJobs({ api, flags: { group, source, json: asJson } }: Call<ListFlags>): Promise<void> {
  const file = await withProgress("Exporting", () => api.jobs.export({ group, source }));
  const { formatJobsFile } = await import("../files/index.js");
  printFile(formatJobsFile(file, asJson ? "json" : "yaml", { omitDefaults: true }));
}

async function listGroups({ api, show }: Call<object>): Promise<void> {
  const groups = await readList("groups", (page) => api.groups.list(page));
  await show(groups, () =>
    listing(groups, "No groups.", {
      GROUP: (group) => group.name,
      JOBS: (group) => group.jobs,
      STATE: (group) => (group.paused ? "paused" : "active"),
    }),
  );
}

export function addJobsCommand(program: Command): void {
  const jobs = addNoun(program, "jobs", "list, inspect, run, pause, delete, restore and export jobs");
  apiCommand(jobs, "list", "list jobs, with their next fires", ["carillon jobs", "carillon jobs list --paused --json"])
    .addOption(groupFlag("only this group's"))
    .option("--search <text>", "only those with this in their name, group or task")
    .option("--pool <pool>", "only those that this pool runs")
    .option("--source <name>", "only those that this source put")
    .option("--paused", "only paused ones")
    .addOption(limitFlag())
    .action(withApi(list));
  apiCommand(jobs, "get <job>", "show a job, its triggers and its latest runs", ["carillon jobs get billing/settle"])
    .addOption(groupFlag())
    .action(withApi(get));
  apiCommand(jobs, "run <job>", "run a job now, and print the run's id", [
    `carillon jobs run settle --data '{"region": "east"}' --wait`,
  ])
    .addOption(groupFlag())
    .option("--data <json>", "merged over the job's own")
    .option("--wait", "follow its log to the end, and fail unless it succeeds")
    .action(withApi(run));
  for (const [verb, description] of [
    ["pause", "stop a job, a trigger, a group or everything from firing"],
    ["resume", "lift a pause; the misfire policy decides about the instants that passed"],
  ] as const) {
    const examples = ["settle", "--all --group billing", "--all"].map((rest) => `carillon jobs ${verb} ${rest}`);
    apiCommand(jobs, `${verb} [job]`, description, examples)
      .addOption(groupFlag())
      .option("--trigger <name>", "only this trigger of the job")
      .addOption(flag("--all", "the whole of --group, or without that everything", { drastic: true }))
      .action(withApi<Scope>((call) => setPaused(verb, call)));
  }
  apiCommand(jobs, "delete [job]", "delete a job, or a group's jobs; their history stays", [
    "carillon jobs delete settle",
    "carillon jobs delete --all --group billing",
  ])
    .addOption(flag("--group <group>", groupFlag().description, { drastic: true }))
    .addOption(flag("--all", "every job in --group", { drastic: true }))
    .action(withApi(remove));
  addHistoryCommands(jobs);
  apiCommand(jobs, "export", "print jobs and their calendars as a jobs file", ["carillon jobs export > jobs.yaml"])
    .addOption(groupFlag("only this group's"))
    .option("--source <name>", "only those that this source put")
    .action(withApi(exportJobs));
  apiCommand(jobs, "groups", "list the groups", ["carillon jobs groups"]).action(withApi(listGroups));
}
