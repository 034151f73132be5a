import { type Command, Option } from "commander";
import { CarillonError } from "../model/errors.js";
import type { Run, RunState } from "../model/run.js";
import type { Limit } from "../model/run-limit.js";
import { hasFinished } from "../model/run-state.js";
import { followNewRun, followRun, printLog } from "./follow.js";
import { apiCommand, type Call, found, withApi } from "./kit/api.js";
import { addNoun, readData, wholeNumber, words } from "./kit/command.js";
import { findJob, groupFlag } from "./kit/job.js";
import { note, printJson } from "./kit/output.js";
import { limitFlag, readList } from "./kit/pages.js";
import { EXIT } from "./kit/run.js";
import { describeRun, listRuns, outcomeOf } from "./run-format.js";
import { describeSteps, listChildren } from "./step-tree.js";

interface ListFlags {
  job?: string;
  group?: string;
  state?: RunState[];
  task?: string;
  pool?: string;
  from?: string;
  to?: string;
  by?: "scheduled" | "finished";
  limit: number;
}

interface ChildrenFlags {
  only?: "failed" | "unfinished";
  limit?: number;
}

interface ScheduleFlags {
  at?: string;
  in?: string;
  data?: string;
  key?: string;
  replace?: boolean;
  limits?: string;
  group?: string;
  executor?: string;
  timeout?: string;
  maxAttempts?: number;
  wait?: boolean;
}

const WAIT = "follow its log to the end, and fail unless it succeeds";

async function list({ api, flags, show }: Call<ListFlags>): Promise<void> {
  const { group, state, task, pool, from, to, by, limit } = flags;
  const job = flags.job === undefined ? undefined : await findJob(api, flags.job, group);
  const filter = { job: job?.name, group: job?.group ?? group, state, task, pool, from, to, by };
  const runs = await readList("runs", (page) => api.runs.list({ ...filter, ...page }), limit);
  // A deleted job keeps its history, but a slip in a name must not pass for a job that never ran.
  if (job && runs.length === 0) found(await api.jobs.get(job), `job "${flags.job}"`);
  await show(runs, () => listRuns(runs));
}

async function showRun({ api, show }: Pick<Call<object>, "api" | "show">, run: Run): Promise<void> {
  if (!run.hasSteps) return show(run, () => describeRun(run));
  const steps = await api.runs.steps(run);
  await show({ ...run, steps }, async () => `${await describeRun(run)}\n\n${await describeSteps(api, run.id, steps)}`);
}

async function get({ api, args: [id], show }: Call<object>): Promise<void> {
  await showRun({ api, show }, found(await api.runs.get(id!), `run "${id}"`));
}

async function getByKey({ api, args: [key], flags: { group }, show }: Call<{ group?: string }>): Promise<void> {
  await showRun({ api, show }, found(await api.runs.getByKey(key!, { group }), `run that holds the key "${key}"`));
}

async function children({ api, args: [id, step], flags: { only, limit }, show }: Call<ChildrenFlags>): Promise<void> {
  const items = await readList("children", (page) => api.runs.children(id!, { step: step!, only, ...page }), limit);
  await show(items, () => listChildren(items));
}

async function waitFor({ api, args: [id], show }: Call<object>): Promise<void> {
  const run = await api.runs.wait(id!);
  await show(run, () => outcomeOf(run));
  if (run.state !== "succeeded") process.exitCode = EXIT.failed;
}

async function logs(call: Call<{ follow?: boolean }>): Promise<void> {
  const id = call.args[0]!;
  if (call.flags.follow) return followRun(call, id, "entries");
  const log = await call.api.runs.logs(id);
  if (call.flags.json) printJson(log);
  else printLog(log);
}

async function cancel({ api, args: [id], flags: { force }, show }: Call<{ force?: boolean }>): Promise<void> {
  const run = await api.runs.cancel(id!, { force });
  if (hasFinished(run) && run.state !== "cancelled") {
    throw new CarillonError("conflict", `the run ${id} has already ended: ${run.state}`);
  }
  const ifRunning = force ? `Gave up ${id}. Its task may still be running` : `Told ${id} to stop`;
  await show(run, () => (run.state === "cancelled" ? `Cancelled ${id}` : ifRunning));
}

async function retry(call: Call<{ wait?: boolean }>): Promise<void> {
  const run = await call.api.runs.retry(call.args[0]!);
  await (call.flags.wait ? followRun(call, run.id, "run") : call.show(run, () => `Retrying ${run.id}`));
}

async function schedule(call: Call<ScheduleFlags>): Promise<void> {
  const { at, key, group, executor, timeout, maxAttempts, wait } = call.flags;
  const data = await readData(call.flags.data);
  const limits = (await readData(call.flags.limits, "--limits", '[{"concurrency": 2}]')) as Limit[] | undefined;
  const onDuplicate = call.flags.replace ? "replace" : undefined;
  const policy = { executor, timeout, limits, retry: maxAttempts === undefined ? undefined : { maxAttempts } };
  const scheduled = await call.api.runs.schedule(call.args[0]!, {
    at,
    in: call.flags.in,
    data,
    key,
    onDuplicate,
    group,
    ...policy,
  });
  if (scheduled.duplicate)
    note(`${onDuplicate ? "It has been replaced" : "Nothing new was scheduled"}: this run holds the key`);
  await (wait ? followNewRun(call, scheduled.id) : call.show(scheduled, () => scheduled.id));
}

export function addRunsCommand(program: Command): void {
  const runs = addNoun(program, "runs", "list, inspect, follow, cancel, retry and schedule runs");
  apiCommand(runs, "list", "list runs: the unfinished ones, then the latest", [
    "carillon runs",
    "carillon runs list --state failed,timed-out,lost",
    "carillon runs list --job billing/settle --limit 100 --json",
  ])
    .option("--job <job>", "only this job's")
    .addOption(groupFlag("only this group's"))
    .option(
      "--state <states>",
      "pending, running, succeeded, failed, timed-out, lost, cancelled, skipped or misfired",
      words,
    )
    .option("--task <task>", "only this task's")
    .option("--pool <pool>", "only this pool's")
    .option("--from <time>", "only those that ended, or with a job were scheduled, at or after this; UTC by default")
    .option("--to <time>", "likewise, at or before this; a date alone takes in that whole day")
    .option("--by <time>", "which time those bound, with or without a job: scheduled or finished")
    .addOption(limitFlag(20))
    .action(withApi(list));
  apiCommand(runs, "get <id>", "show a run, with its attempts, its error and its steps", [
    "carillon runs get ID",
  ]).action(withApi(get));
  apiCommand(runs, "get-by-key <key>", "show the one-off run that holds a key", ["carillon runs get-by-key remind-7"])
    .addOption(groupFlag("the key's group"))
    .action(withApi(getByKey));
  apiCommand(runs, "children <id> <step>", "list the runs that one of a run's steps has made", [
    "carillon runs children ID totals --only failed",
  ])
    .addOption(
      new Option("--only <which>", "those that gave no result, or have not ended").choices(["failed", "unfinished"]),
    )
    .addOption(limitFlag())
    .action(withApi(children));
  apiCommand(runs, "wait <id>", "wait for a run to end, and fail unless it succeeds", [
    "carillon runs wait ID --json",
  ]).action(withApi(waitFor));
  apiCommand(runs, "logs <id>", "print a run's log", ["carillon runs logs ID --follow"])
    .option("-f, --follow", WAIT)
    .action(withApi(logs));
  apiCommand(runs, "cancel <id>", "cancel a pending run, or tell a running one to stop", [
    "carillon runs cancel ID",
    "carillon runs cancel ID --force",
  ])
    .option("--force", "end the run and free its job without waiting for its task to stop")
    .action(withApi(cancel));
  apiCommand(runs, "retry <id>", "give a finished run another attempt now", ["carillon runs retry ID --wait"])
    .option("--wait", WAIT)
    .action(withApi(retry));
  apiCommand(runs, "schedule <task>", "run a task once, without a job, and print the run's id", [
    `carillon runs schedule remind --in 2h --data '{"user": 7}' --key remind-7`,
  ])
    .option("--at <time>", "when; UTC unless it has an offset (default: now)")
    .option("--in <duration>", "instead of --at: this long from now")
    .option("--data <json>", "what the task is given")
    .option("--key <key>", "while a run of the group holds this key, scheduling it again does nothing")
    .option("--replace", "with --key: rewrite that run if it has not started, or else schedule a new one")
    .option("--limits <json>", "a list of limits on concurrency and rate, in place of the task's")
    .addOption(groupFlag("the group that it counts under"))
    .option("--executor <pool>", "the pool that runs it (default: default)")
    .option("--timeout <duration>", "how long an attempt may take")
    .option("--max-attempts <n>", "how often it is tried; the first attempt counts", wholeNumber)
    .option("--wait", WAIT)
    .action(withApi(schedule));
}
