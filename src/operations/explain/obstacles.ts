/** What keeps due work from starting at this moment. */
import { isoTime } from "../../model/run.js";
import { findOutage, lastActive } from "../../store/cluster/outages.js";
import { findStartedRun } from "../../store/runs/of-job.js";
import { listExecutors } from "../monitoring/executors.js";
import { listNodes } from "../monitoring/nodes.js";
import type { Finding } from "./answers.js";
import { type Inquiry, presentVersion } from "./inquiry.js";

export async function outageAt({ db, now }: Inquiry, time: number): Promise<Finding[]> {
  const outage = await findOutage(db, time, now);
  return outage
    ? [{ code: "outage", kind: outage.kind, from: isoTime(outage.from), until: isoTime(outage.until) }]
    : [];
}

/** What would hold up any run of the job: no node that fires, or no executor with its task. */
export async function missingProcesses(inquiry: Inquiry): Promise<Finding[]> {
  const { db, job, now } = inquiry;
  const found: Finding[] = [];
  const states = (await listNodes({ db, now: () => now })).map((node) => node.state);
  if (!states.includes("active")) {
    const kind = states.includes("standby") ? "standby" : "down";
    found.push({ code: "outage", kind, from: isoTime(await lastActive(db)), until: null });
    // Only nodes know of executors.
    if (kind === "down") return found;
  }
  const { executors, capacity } = await poolOf(inquiry);
  if (capacity === 0) found.push({ code: "no-executor", pool: job.pool, task: job.task, executors });
  return found;
}

async function poolOf({ db, job, now }: Inquiry): Promise<{ executors: number; capacity: number; load: number }> {
  const all = await listExecutors({ db, now: () => now });
  const open = all.filter(({ pool, state }) => pool === job.pool && (state === "ready" || state === "unresponsive"));
  const able = open.filter((executor) => executor.tasks.includes(job.task));
  return {
    executors: open.length,
    capacity: able.reduce((sum, executor) => sum + executor.concurrency, 0),
    load: able.reduce((sum, executor) => sum + executor.load, 0),
  };
}

/** `counted` is true for a run that has been sent to an executor's queue, and so is part of the load. */
export async function lackOfRoom(inquiry: Inquiry, counted: boolean): Promise<Finding[]> {
  const { load, capacity } = await poolOf(inquiry);
  return capacity > 0 && load - Number(counted) >= capacity
    ? [{ code: "no-room", pool: inquiry.job.pool, load, capacity }]
    : [];
}

/** For an overdue instant, or a pending run. A run that is between attempts has started, so it waits for no other. */
export async function obstacles(inquiry: Inquiry, betweenAttempts = false): Promise<Finding[]> {
  const { db, job } = inquiry;
  const found = await missingProcesses(inquiry);
  if (!betweenAttempts && presentVersion(inquiry)?.definition.overlap !== "allow") {
    const holder = await findStartedRun(db, job.id);
    if (holder)
      found.push({ code: "behind-run", runId: holder.id, scheduledAt: isoTime(holder.scheduled_at), until: null });
  }
  if (found.length === 0) found.push(...(await lackOfRoom(inquiry, false)));
  return found.length > 0 ? found : [{ code: "starting" }];
}
