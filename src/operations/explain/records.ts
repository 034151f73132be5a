/** What a run's row says of an instant, and what lay behind any delay. */
import { triggerOfRun } from "../../model/ids.js";
import { type FinishedState, isoTime, type MissCause, type Run } from "../../model/run.js";
import { jitterOf } from "../../store/jobs/definitions.js";
import { keyOf } from "../../store/jobs/rows.js";
import { findRunFinishedBetween } from "../../store/runs/of-job.js";
import { parseDetail, type RunRow, viewRun } from "../../store/runs/record.js";
import type { Finding } from "./answers.js";
import type { Inquiry } from "./inquiry.js";
import { lackOfRoom, obstacles, outageAt } from "./obstacles.js";
import { pausesAt } from "./pauses.js";

/** A start later than this is worth a reason. */
const NOTABLY_LATE = 1000;

/** Adds to each finding the trigger and instant that it is about. */
export function about(trigger: string | null | undefined, instant: number, findings: Finding[]): Finding[] {
  return findings.map((finding) => ({ ...(trigger && { trigger }), instant: isoTime(instant), ...finding }));
}

function jitterOfRun({ job, versions, calendars }: Inquiry, row: RunRow, { origin }: Run, instant: number): number {
  const version = versions.find(({ until }) => row.scheduled_at <= until);
  const trigger = version?.triggers.find(({ number }) => number === triggerOfRun(row.id));
  return trigger && origin === "trigger" ? jitterOf(keyOf(job), trigger.spec, calendars).startOf(instant) - instant : 0;
}

/** The job's own run that was under way at `due`. */
async function runInTheWay(inquiry: Inquiry, row: RunRow, due: number): Promise<Finding[]> {
  const until = row.started_at ?? row.finished_at ?? inquiry.now;
  const other = await findRunFinishedBetween(inquiry.db, inquiry.job.id, { after: due, until, except: row.id });
  if (!other) return [];
  return [
    {
      code: "behind-run",
      runId: other.id,
      scheduledAt: isoTime(other.scheduled_at),
      until: isoTime(other.finished_at),
    },
  ];
}

/**
 * A record of several missed instants has only the first one's cause, so the reasons are looked up for the time `due`.
 */
async function reasonsFor(
  inquiry: Inquiry,
  row: RunRow,
  due: number,
  cause: MissCause | undefined,
): Promise<Finding[]> {
  const trigger = row.trigger_name ?? undefined;
  const pauses = cause ? await pausesAt(inquiry, due, trigger) : [];
  // The pause may have begun while the instant was waiting for something else.
  if (cause === "pause" && pauses.length === 0) {
    pauses.push(...(await pausesAt(inquiry, row.started_at ?? row.finished_at ?? inquiry.now, trigger)));
  }
  const overlaps = inquiry.versions.find(({ until }) => due <= until)?.definition.overlap === "allow";
  const behind = !overlaps && (cause === undefined || cause === "long-run") ? await runInTheWay(inquiry, row, due) : [];
  return [...pauses, ...(await outageAt(inquiry, due)), ...behind];
}

async function stateOf(inquiry: Inquiry, row: RunRow, run: Run, due: number, jitter: number): Promise<Finding[]> {
  const { id: runId, state, attempt, origin } = run;
  if (state === "running") {
    const running: Finding = {
      code: "running",
      runId,
      attempt,
      since: isoTime(row.started_at),
      stopping: Boolean(run.stopping),
    };
    return [running, ...(row.started_at === null ? await lackOfRoom(inquiry, true) : [])];
  }
  if (state === "pending") {
    const { postponed } = run;
    // A run that waits only for children has no time to start.
    if (postponed?.steps && (!run.notBefore || Date.parse(run.notBefore) > inquiry.now))
      return [{ code: "awaiting-steps", runId, steps: postponed.steps, until: run.notBefore ?? null }];
    const notBefore = run.notBefore!;
    const waiting: Finding =
      postponed && !postponed.steps
        ? { code: "postponed", runId, until: notBefore, ...postponed }
        : attempt > 0 && !postponed
          ? { code: "retrying", runId, attempt, nextAt: notBefore, error: run.error?.message }
          : { code: "queued", runId, origin, notBefore };
    if (Date.parse(notBefore) > inquiry.now) return [waiting];
    return [waiting, ...(await obstacles(inquiry, row))];
  }
  if (state === "skipped")
    return [{ code: "skipped", runId, behind: /^the run (\S+)/.exec(run.reason ?? "")?.[1] ?? null }];
  if (run.startedAt === null)
    return [{ code: "ended-unstarted", runId, state, reason: run.reason ?? run.error?.message }];
  const startedAt = Date.parse(run.startedAt);
  return [
    {
      code: "ran",
      runId,
      origin,
      state: state satisfies FinishedState,
      startedAt: run.startedAt,
      lateBy: Math.max(0, startedAt - (origin === "dependency" ? due : row.scheduled_at + jitter)),
      jitter,
      took: (row.finished_at ?? inquiry.now) - startedAt,
      attempts: attempt,
      error: run.error?.message ?? run.reason,
    },
  ];
}

/** `instant` is the run's own, or an earlier one that it stands for. */
export async function explainRun(inquiry: Inquiry, row: RunRow, instant = row.scheduled_at): Promise<Finding[]> {
  const detail = parseDetail(row.detail);
  const run = viewRun(row, detail);
  const { id: runId, cause, state } = run;
  const jitter = jitterOfRun(inquiry, row, run, instant);
  // A dependency or a backfill is due when it is queued, and a retry moves that time on.
  const due = run.origin === "trigger" ? instant + jitter : Math.max(instant, detail.notBefore ?? 0);
  const found: Finding[] = [];
  if (cause) {
    const stretch = {
      runId,
      cause,
      count: run.missed + 1,
      first: run.missedSince ?? run.scheduledAt,
      last: run.scheduledAt,
    };
    found.push(state === "misfired" ? { code: "misfired", ...stretch } : { code: "caught-up", ...stretch, state });
  }
  if (instant === row.scheduled_at && state !== "misfired")
    found.push(...(await stateOf(inquiry, row, run, due, jitter)));
  const late = run.startedAt !== null && Date.parse(run.startedAt) - due > NOTABLY_LATE;
  // A dependent may be recorded in the same millisecond as the pause that held it, so that millisecond is included.
  if (cause || late) found.push(...(await reasonsFor(inquiry, row, due + Number(run.origin === "dependency"), cause)));
  if (run.waitedFor) found.push({ code: "waited-for-limit", label: run.waitedFor });
  return about(row.trigger_name, instant, found);
}
