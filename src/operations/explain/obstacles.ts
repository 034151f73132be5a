/** What keeps due work from starting at this moment. */
import { fireOfRun } from "../../model/ids.js";
import { fitsPlacement, hasTask, type Placement } from "../../model/placement.js";
import { isoTime } from "../../model/run.js";
import { failedCheck, type WaitReason } from "../../runs/start-checks.js";
import { findOutage, lastActive } from "../../store/cluster/outages.js";
import { findStartedRun } from "../../store/runs/of-job.js";
import { parseDetail, type RunRow } from "../../store/runs/record.js";
import { findFullLimits } from "../limits/of-runs.js";
import { listExecutors } from "../monitoring/executors.js";
import { listNodes } from "../monitoring/nodes.js";
import type { Finding } from "./answers.js";
import { type Inquiry, presentVersion } from "./inquiry.js";
import { pausesAt } from "./pauses.js";

export async function outageAt({ db, now }: Inquiry, time: number): Promise<Finding[]> {
  const outage = await findOutage(db, time, now);
  return outage
    ? [{ code: "outage", kind: outage.kind, from: isoTime(outage.from), until: isoTime(outage.until) }]
    : [];
}

/** What would hold up any run of the job: no node that fires, or no executor with its task. A broadcast's part may be bound to a `host`. */
export async function missingProcesses(inquiry: Inquiry, host?: string): Promise<Finding[]> {
  const { db, job, now } = inquiry;
  const found: Finding[] = [];
  const states = (await listNodes({ db, now: () => now })).map((node) => node.state);
  if (!states.includes("active")) {
    const kind = states.includes("joining") ? "cut-off" : states.includes("standby") ? "standby" : "down";
    found.push({ code: "outage", kind, from: isoTime(await lastActive(db)), until: null });
    // Only nodes know of executors.
    if (kind === "down") return found;
  }
  const placement = placementOf(inquiry, host);
  const { executors, capacity } = await poolOf(inquiry, placement);
  if (capacity === 0) found.push({ code: "no-executor", pool: job.pool, task: job.task, ...placement, executors });
  return found;
}

function placementOf(inquiry: Inquiry, host?: string): { labels?: string[]; hosts?: string[] } {
  const { labels, hosts: named } = presentVersion(inquiry)?.definition ?? {};
  const hosts = host === undefined ? named : [host];
  return { ...(labels && { labels }), ...(hosts && { hosts }) };
}

async function poolOf(
  { db, job, now }: Inquiry,
  placement: Placement,
): Promise<{ executors: number; capacity: number; load: number }> {
  const all = await listExecutors({ db, now: () => now });
  const open = all.filter(({ pool, state }) => pool === job.pool && (state === "ready" || state === "unresponsive"));
  const able = open.filter(
    (executor) => hasTask(new Set(executor.tasks), job.task) && fitsPlacement(executor, placement),
  );
  return {
    executors: open.length,
    capacity: able.reduce((sum, executor) => sum + executor.concurrency, 0),
    load: able.reduce((sum, executor) => sum + executor.load, 0),
  };
}

/** `counted` is true for a run that has been sent to an executor's queue, and so is part of the load. */
export async function lackOfRoom(inquiry: Inquiry, counted: boolean): Promise<Finding[]> {
  const { load, capacity } = await poolOf(inquiry, placementOf(inquiry));
  return capacity > 0 && load - Number(counted) >= capacity
    ? [{ code: "no-room", pool: inquiry.job.pool, load, capacity }]
    : [];
}

/** What the start checks would say of this work, going by the store, with the details of their reason. */
async function heldBackBy(inquiry: Inquiry, run: RunRow | undefined): Promise<Finding[]> {
  const holder = await findStartedRun(inquiry.db, inquiry.job.id);
  const pauses = await pausesAt(inquiry, inquiry.now + 1);
  const check = failedCheck({
    isOneOff: false,
    isBackfill: run !== undefined && parseDetail(run.detail).backfill !== undefined,
    isFire: run !== undefined && !parseDetail(run.detail).origin,
    hasStarted: run !== undefined && run.attempt > 0,
    holdsJobPlace: run !== undefined && holder !== undefined && fireOfRun(holder.id) === fireOfRun(run.id),
    isPaused: pauses.length > 0,
    overlap: presentVersion(inquiry)?.definition.overlap ?? "wait",
    jobIsBusy: holder !== undefined,
  });
  const details: Record<WaitReason, () => Finding[]> = {
    paused: () => pauses,
    "behind-run": () => [
      { code: "behind-run", runId: holder!.id, scheduledAt: isoTime(holder!.scheduled_at), until: null },
    ],
  };
  return check ? details[check.reason]() : [];
}

/** For a pending run that is due or, with no run, for an overdue instant. */
export async function obstacles(inquiry: Inquiry, run?: RunRow): Promise<Finding[]> {
  const host = run && parseDetail(run.detail).host;
  const found = [...(await missingProcesses(inquiry, host)), ...(await heldBackBy(inquiry, run))];
  // An instant that has limits gets its run at once, so only runs wait for them.
  const full = found.length === 0 && run ? await findFullLimits(inquiry.db, run, inquiry.now) : [];
  found.push(...full.map((limit): Finding => ({ code: "limited", ...limit })));
  if (found.length === 0) found.push(...(await lackOfRoom(inquiry, false)));
  return found.length > 0 ? found : [{ code: "starting" }];
}
