import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { CarillonError } from "../model/errors.js";
import { jobLabel } from "../model/job-label.js";
import type { Backfill } from "../operations/backfill/view.js";
import { apiCommand, type Call, found, withApi } from "./kit/api.js";
import { addNoun } from "./kit/command.js";
import { findJob, groupFlag, timeZoneFlag } from "./kit/job.js";
import { listing, note, plural, time, withProgress } from "./kit/output.js";
import { limitFlag, readList } from "./kit/pages.js";
import { EXIT } from "./kit/run.js";

interface StartFlags {
  from: string;
  to: string;
  timeZone?: string;
  group?: string;
  all?: boolean;
  rate?: number;
  dryRun?: boolean;
  force?: boolean;
  detach?: boolean;
}

const POLL_EVERY = 300;
/** How often progress is written where there is no terminal to redraw, and how long a standstill goes unremarked. */
const NOTE_EVERY = 5000;
const INTERRUPTED = 130;

const labelOf = ({ group, job }: Backfill): string => jobLabel({ group, name: job });
const doneOf = ({ succeeded, failed, cancelled }: Backfill): number => succeeded + failed + cancelled;

function progressOf(backfill: Backfill): string {
  const { total, failed, cancelled } = backfill;
  return `${doneOf(backfill)} of ${total} done${failed ? `, ${failed} failed` : ""}${cancelled ? `, ${cancelled} cancelled` : ""}`;
}

function planOf(backfill: Backfill): string {
  const { total, from, to, skipped, owed } = backfill;
  return [
    `${plural(total, "instant")} of ${labelOf(backfill)} to run, from ${time(from)} to ${time(to)}`,
    skipped && `${plural(skipped, "instant")} left out, as already run or running`,
    owed && `${plural(owed, "instant")} left out, as the job has yet to fire them; if it is paused, resume it first`,
  ]
    .filter(Boolean)
    .join("\n");
}

function describeDryRun(backfill: Backfill): string {
  const { total, instants = [] } = backfill;
  const lines = instants.map(({ scheduledAt, trigger }) => `  ${time(scheduledAt)}  ${trigger}`);
  if (total > instants.length) lines.push(`  and ${total - instants.length} more`);
  return [planOf(backfill), ...lines, "This was a dry run: nothing was started"].join("\n");
}

/** The scheduler does the work, so leaving stops nothing. */
function onInterrupt(advice: () => string): void {
  process.once("SIGINT", () => {
    note(`\n${advice()}`);
    process.exit(INTERRUPTED);
  });
}

const adviceFor = (id: string): string =>
  `The backfill goes on in the scheduler.\n  To follow it: carillon backfills follow ${id}\n  To stop it:   carillon backfills cancel ${id}`;

/** The command fails unless every run succeeds. A scheduler that is restarting is waited for. */
async function follow({ api, show }: Call<object>, first: Backfill): Promise<void> {
  let backfill = first;
  let noted = { at: performance.now(), done: doneOf(first), text: "" };
  const tell = (text: string): void => {
    if (text !== noted.text) note(`${process.stderr.isTTY ? "\n" : ""}${text}`);
    noted.text = text;
  };
  const poll = async (): Promise<void> => {
    backfill = found(await api.backfills.get(first.id), `backfill "${first.id}"`);
    if (performance.now() - noted.at < NOTE_EVERY) return;
    if (doneOf(backfill) === noted.done) {
      const { answers } = await api.jobs.explain({ group: first.group, name: first.job });
      const holdUp = answers.find(({ code }) => ["paused", "no-executor", "outage", "no-room"].includes(code));
      if (holdUp) tell(`Waiting: ${holdUp.text}`);
      else if (backfill.open === 0 && backfill.downstream > 0)
        tell(`Waiting for ${plural(backfill.downstream, "run")} of dependent jobs`);
    } else if (!process.stderr.isTTY) {
      tell(progressOf(backfill));
    }
    noted = { ...noted, at: performance.now(), done: doneOf(backfill) };
  };
  await withProgress(progressOf(backfill), async (update) => {
    while (backfill.state === "running") {
      await sleep(POLL_EVERY);
      await poll().catch((error: unknown) => {
        if (!(error instanceof CarillonError) || error.code !== "unavailable") throw error;
        tell(`Still trying: ${error.message}`);
      });
      update(progressOf(backfill));
    }
  });
  await show(backfill, () => `Backfill ${backfill.id} ${backfill.state}: ${progressOf(backfill)}`);
  if (backfill.succeeded < backfill.total) process.exitCode = EXIT.failed;
}

async function start(call: Call<StartFlags>): Promise<void> {
  const { api, args, flags, show } = call;
  const { from, to, timeZone, all, rate, dryRun, force } = flags;
  const job = await findJob(api, args[0]!, flags.group);
  let advice = "The backfill may have started all the same: see carillon backfills";
  if (!dryRun) onInterrupt(() => advice);
  const backfill = await withProgress("Finding the instants", () =>
    api.backfills.start(job, { from, to, timeZone, all, rate, dryRun, force }),
  );
  if (dryRun) return show(backfill, () => describeDryRun(backfill));
  advice = adviceFor(backfill.id);
  if (flags.detach) return show(backfill, () => `${planOf(backfill)}\n${advice}`);
  note(`Backfill ${backfill.id}: ${planOf(backfill)}`);
  await follow(call, backfill);
}

function table(backfills: Backfill[]): Promise<string> {
  return listing(backfills, "No backfills", {
    ID: (each) => each.id,
    JOB: labelOf,
    FROM: (each) => time(each.from),
    TO: (each) => time(each.to),
    STATE: (each) => each.state,
    PROGRESS: progressOf,
  });
}

async function list({ api, flags, show }: Call<{ job?: string; group?: string; limit?: number }>): Promise<void> {
  const job = flags.job === undefined ? undefined : await findJob(api, flags.job, flags.group);
  const backfills = await readList(
    "backfills",
    (page) => api.backfills.list({ job, group: flags.group, ...page }),
    flags.limit,
  );
  await show(backfills, () => table(backfills));
}

async function get({ api, args: [id], show }: Call<object>): Promise<void> {
  const backfill = found(await api.backfills.get(id!), `backfill "${id}"`);
  await show(backfill, () => table([backfill]));
}

async function rejoin(call: Call<object>): Promise<void> {
  const id = call.args[0]!;
  onInterrupt(() => adviceFor(id));
  await follow(call, found(await call.api.backfills.get(id), `backfill "${id}"`));
}

async function cancel({ api, args: [id], show }: Call<object>): Promise<void> {
  const backfill = await api.backfills.cancel(id!);
  if (backfill.state !== "cancelled") throw new CarillonError("conflict", `the backfill ${id} has already completed`);
  await show(backfill, () => `Cancelled ${id}: ${progressOf(backfill)}`);
}

export function addBackfillCommands(program: Command): void {
  apiCommand(program, "backfill <job>", "run a job's past instants that have no successful run", [
    "carillon backfill settle --from 2027-09-01 --to 2027-09-30 --dry-run",
    "carillon backfill billing/settle --from 2027-09-01 --to 2027-09-30 --all --rate 0.5",
  ])
    .requiredOption("--from <time>", "the first instant to consider")
    .requiredOption("--to <time>", "the last; a date alone takes in that whole day")
    .addOption(timeZoneFlag())
    .addOption(groupFlag())
    .option("--all", "also run the instants that have succeeded")
    .option("--rate <n>", "the most runs to start in a second (default: 10)", Number)
    .option("--dry-run", "list the instants, and run nothing")
    .option("--force", "go ahead where history has been pruned")
    .option("--detach", "return at once, without following its progress")
    .action(withApi(start));

  const noun = addNoun(program, "backfills", "list, follow and cancel backfills");
  const example = (verb: string): string[] => [`carillon backfills ${verb} 3k-5f0c9a41d27be860`];
  apiCommand(noun, "list", "list backfills, latest first", ["carillon backfills list --job settle"])
    .option("--job <job>", "only this job's")
    .addOption(groupFlag())
    .addOption(limitFlag(50))
    .action(withApi(list));
  apiCommand(noun, "get <id>", "show a backfill", example("get")).action(withApi(get));
  apiCommand(noun, "follow <id>", "show its progress to the end", example("follow")).action(withApi(rejoin));
  apiCommand(noun, "cancel <id>", "start no more of its runs", example("cancel")).action(withApi(cancel));
}
