/** The answers in plain English. */
import { jobLabel } from "../../model/fields.js";
import { describeLackOfExecutor } from "../../model/placement.js";
import { describeFullLimit } from "../../model/limit-label.js";
import type { MissCause, RunOrigin, RunState } from "../../model/run.js";
import { roughDuration } from "../../time/duration.js";
import type { Zone } from "../../time/zone.js";
import type { Finding } from "./answers.js";

type Of<Code> = Extract<Finding, { code: Code }>;

const CAUSES: Record<MissCause, string> = {
  downtime: "no scheduler fired it in time",
  pause: "it was paused",
  "long-run": "an earlier run had not finished",
  "no-executor": "no executor had its task",
  backlog: "later instants came due while it waited for room",
  changed: "its trigger was changed or deleted before it could fire",
};

const ORIGINS: Record<RunOrigin, string> = {
  trigger: "",
  "one-off": "",
  manual: ", started by hand,",
  dependency: ", which its upstream jobs set off,",
  backfill: ", from a backfill,",
};

const STATES: Record<RunState, string> = {
  pending: "has yet to start",
  running: "is running",
  succeeded: "succeeded",
  failed: "failed",
  "timed-out": "timed out",
  lost: "was lost with its executor",
  cancelled: "was cancelled",
  skipped: "was skipped",
  misfired: "misfired",
};

const VERDICTS = {
  absent: "has no run for that instant",
  unfinished: "has not finished",
  succeeded: "succeeded",
  failed: "failed",
  dropped: "was cancelled, skipped or misfired",
  hidden: "is in a group that you may not see",
};

const CONDITIONS = { success: "all of them succeed", failure: "one of them fails", any: "all of them finish" };
const SCOPES = { trigger: "The trigger", job: "The job", group: "Its group", all: "The whole cluster" };
const OUTAGES = {
  down: "No scheduler IS running",
  standby: "Every scheduler IS on standby",
  "cut-off": "Every scheduler IS frozen or cut off from the store",
};

const list = (items: string[]): string => new Intl.ListFormat("en-GB").format(items);
const because = (text: string | undefined): string => (text ? `: ${text.replace(/\.$/, "")}` : "");
const verdicts = ({ upstreams }: Of<"condition-unmet" | "awaiting-upstream">): string =>
  list(upstreams.map((each) => `${jobLabel(each)} ${VERDICTS[each.state]}`));

/** A backfill or a dependent is not meant to start at its instant, so it is neither late nor, after that, on time. */
function punctuality({ origin, lateBy, startedAt, instant }: Of<"ran">): string {
  const isPlanned = origin === "backfill" || origin === "dependency";
  const delay = isPlanned ? Date.parse(startedAt) - Date.parse(instant!) : lateBy;
  return delay < 1000 ? "on time" : `${roughDuration(delay)} ${isPlanned ? "after that time" : "late"}`;
}

/** Times are given on the zone's clock, with their offset, since a clock change makes some readings ambiguous. */
export function timeIn(zone: Zone): (time: string) => string {
  return (time) => {
    const instant = Date.parse(time);
    const { offset } = zone.periodAt(instant);
    const wall = new Date(instant + offset)
      .toISOString()
      .replace("T", " ")
      .replace(/(\.000)?Z$/, "");
    const size = new Date(Math.abs(offset)).toISOString().slice(11, 16);
    return offset === 0 ? `${wall} UTC` : `${wall}${offset < 0 ? "-" : "+"}${size}`;
  };
}

export function sentenceFor(answer: Finding, time: (time: string) => string): string {
  const instant = answer.instant && time(answer.instant);
  const trigger = `The trigger "${answer.trigger}"`;
  const bounds = ({ from, until }: Of<"outage" | "paused">): string =>
    `${from ? ` ${until ? "from" : "since"} ${time(from)}` : ""}${until ? ` until ${time(until)}` : ""}`;
  const stretch = ({ count, first, last }: Of<"misfired" | "caught-up" | "upstream-missed">): string =>
    `${count} instants from ${time(first)} to ${time(last)}`;

  switch (answer.code) {
    case "ran": {
      const { jitter, attempts } = answer;
      const shifted = jitter > 0 ? ` after a jitter of ${roughDuration(jitter)}` : "";
      const tries = attempts > 1 ? ` and ${attempts} attempts` : "";
      return `The run for ${instant}${ORIGINS[answer.origin]} started ${punctuality(answer)}${shifted}, and ${STATES[answer.state]} after ${roughDuration(answer.took)}${tries}${because(answer.error)}.`;
    }
    case "running": {
      const attempt = answer.attempt > 1 ? `, in attempt ${answer.attempt}` : "";
      const state = answer.since ? `has been running since ${time(answer.since)}` : "is with an executor";
      return `The run for ${instant} ${state}${attempt}${answer.stopping ? ", and has been told to stop" : ""}.`;
    }
    case "retrying":
      return `The run for ${instant} is between attempts, and the next is due at ${time(answer.nextAt)}. Attempt ${answer.attempt} did not succeed${because(answer.error)}.`;
    case "postponed":
      return `The run for ${instant} has been put off by its task until ${time(answer.until)}${because(answer.reason)}.`;
    case "awaiting-steps":
      return `The run for ${instant} is waiting for its step ${answer.steps.map((step) => `"${step}"`).join(" or ")}${answer.until ? `, until ${time(answer.until)} at the latest` : ""}.`;
    case "queued":
      return `The run for ${instant}${ORIGINS[answer.origin]} is queued, to start from ${time(answer.notBefore)}.`;
    case "ended-unstarted":
      return `The run for ${instant} ${STATES[answer.state]} before it started${because(answer.reason)}.`;
    case "caught-up": {
      const cover =
        answer.count > 1 ? `One catch-up run stands for the ${stretch(answer)}` : "A catch-up run stands for it";
      return `${instant} was missed because ${CAUSES[answer.cause]}. ${cover}, and ${STATES[answer.state]}.`;
    }
    case "misfired":
      return `${instant} misfired and got no run, because ${CAUSES[answer.cause]}${answer.count > 1 ? `; it is one of ${stretch(answer)}` : ""}.`;
    case "skipped":
      return `${instant} was skipped by the job's overlap policy, because ${answer.behind ? `the run ${answer.behind}` : "an earlier run"} had not finished.`;
    case "outage":
      return `${OUTAGES[answer.kind].replace("IS", answer.until ? "was" : answer.from ? "has been" : "is")}${bounds(answer)}.`;
    case "paused":
      return `${answer.scope === "trigger" ? trigger : SCOPES[answer.scope]} ${answer.until ? "was" : "has been"} paused${answer.by ? ` by ${answer.by}` : ""}${bounds(answer)}.`;
    case "behind-run": {
      const run = `the run ${answer.runId}, for ${time(answer.scheduledAt)}`;
      return answer.until
        ? `It waited behind ${run}, which ended at ${time(answer.until)}.`
        : `${instant} is waiting behind ${run}, as the job's runs may not overlap.`;
    }
    case "no-executor":
      return answer.executors === 0
        ? `No executor of the pool "${answer.pool}" is connected and taking work, so nothing can run the task "${answer.task}".`
        : `${describeLackOfExecutor(answer.pool, answer.task, answer)} (${answer.executors} connected).`;
    case "limited":
      return `${instant} is waiting for the limit ${describeFullLimit(answer)}.`;
    case "waited-for-limit":
      return `It waited for the limit "${answer.label}".`;
    case "no-room":
      return `${instant} is waiting for room: the pool "${answer.pool}" has a load of ${answer.load} and a capacity of ${answer.capacity}.`;
    case "starting":
      return `${instant} is due, and about to start.`;
    case "awaiting-upstream":
      return `For ${instant} it is waiting for its upstream jobs: ${verdicts(answer)}.`;
    case "condition-unmet":
      return `It did not run for ${instant}: ${verdicts(answer)}, and it runs only when ${CONDITIONS[answer.on]}.`;
    case "upstream-missed": {
      const missed = answer.count > 1 ? `the ${stretch(answer)}` : instant;
      const cover = answer.state === "misfired" ? "It got no run" : `It got one catch-up run, for ${time(answer.last)}`;
      return `The upstream job ${jobLabel(answer.upstream)} missed ${missed}, because ${CAUSES[answer.cause]}. ${cover}.`;
    }
    case "depends-on":
      return `${trigger} has no times of its own. It follows ${list(answer.upstreams.map(jobLabel))}, and fires for an instant when ${CONDITIONS[answer.on]}.`;
    case "excluded":
      return `${instant} is excluded by ${answer.calendar === null ? `calendar ${answer.index + 1} of the trigger "${answer.trigger}"` : `the calendar "${answer.calendar}"`}.`;
    case "calendar-changed":
      return `The calendar "${answer.calendar}" was changed at ${time(answer.changedAt)}, and may have said otherwise about ${instant} before that.`;
    case "clock-moved":
      return `The clocks in ${answer.timeZone} skipped ${answer.wallTime.replace("T", " ")}, so that fire moves to ${instant}.`;
    case "clock-repeated":
      return `The clocks in ${answer.timeZone} show that time twice, and the trigger fires only the first time, at ${time(answer.firstAt)}.`;
    case "not-scheduled":
      return `${trigger} has no instant then under version ${answer.version} of the job (${answer.schedule})${answer.next ? `; the next is ${time(answer.next)}` : ""}.`;
    case "upcoming":
      return `${trigger} is due to fire at ${time(answer.firesAt)}${answer.firesAt === answer.instant ? "" : `, for ${instant} plus its jitter`}.`;
    case "broken":
      return `${answer.trigger ? trigger : "The job"} cannot fire${because(answer.error)}.`;
    case "finished":
      return `${trigger} has come to the end of its schedule${answer.lastAt ? `; its last instant was ${time(answer.lastAt)}` : ""}.`;
    case "no-triggers":
      return "With no triggers, the job runs only when it is started by hand.";
    case "not-created":
      return `The job did not exist yet: it was created at ${time(answer.createdAt)}.`;
    case "deleted":
      return `The job was deleted at ${time(answer.deletedAt)}.`;
    case "unknown":
      return answer.horizon
        ? `What happened then is unknown: the job's history before ${time(answer.horizon)} has been pruned.`
        : `What happened to ${instant} is unknown: there is no record of it.`;
  }
}
