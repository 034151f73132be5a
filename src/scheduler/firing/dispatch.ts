/** Moves due work, under its job's overlap policy, to executors that have room. */
import { fireOfRun } from "../../model/ids.js";
import { EVERY_GROUP } from "../../store/jobs/paused-groups.js";
import { PAUSED_BY } from "../../store/jobs/triggers.js";
import type { Peer } from "../executors/peer.js";
import { type CachedJob, CachedTrigger, type Due, isBackfill, OpenRun, type Ticket } from "./cache.js";
import { finish, stop } from "./finish.js";
import { fire } from "./fire.js";
import { policyOf, routeOf } from "./routing.js";
import type { Term } from "./term.js";

function runFor(term: Term, ticket: Ticket): OpenRun | undefined {
  const { item } = ticket;
  item.ticket = undefined;
  return item instanceof CachedTrigger ? fire(term, item, ticket) : item;
}

function isPaused({ cache: { pausedGroups } }: Term, item: Due): boolean {
  if (item instanceof CachedTrigger || item.row.attempt > 0) return false;
  if (item.job)
    return isBackfill(item) && !item.holds && item.job.triggers.some(({ row }) => row.paused & ~PAUSED_BY.trigger);
  return pausedGroups.has(item.row.job_group) || pausedGroups.has(EVERY_GROUP);
}

function applyOverlap(term: Term, ticket: Ticket, job: CachedJob): void {
  // The run that is in its way may yet end in time.
  if (ticket.dueAt > term.now) return term.queue.awaitInstant(ticket);
  const { overlap } = job.policy!;
  // Backfill and live runs only ever wait for each other: neither is skipped for the other, nor replaces it.
  const waits = overlap === "wait" || isBackfill(ticket.item);
  const holders = waits ? [] : job.runs.filter((run) => run.holds && !isBackfill(run));
  // An instant is skipped only if a run was really under way at that instant. After a restart, neither a backlog nor
  // a run whose result is on its way is that; nor, in a rush, is one whose result waits to be recorded.
  const ranThen = (run: OpenRun): boolean =>
    !run.unconfirmed && !run.hasReported && (run.sentAt <= ticket.dueAt || run.dueAt === ticket.dueAt);
  if (overlap === "skip" && holders.some(ranThen)) {
    ticket.readyAt = ticket.dueAt;
    const run = runFor(term, ticket);
    run?.note({ reason: `the run ${fireOfRun(holders[0]!.row.id)} had not finished` });
    if (run) finish(term, run, "skipped", term.now);
    return;
  }
  term.queue.block(ticket, job);
  if (overlap === "replace") for (const run of holders) stop(term, run, "cancelled", "a newer run replaced it");
}

/** Deals with the ticket if its job or group keeps it from starting now. */
function isHeldUp(term: Term, ticket: Ticket): boolean {
  const { item } = ticket;
  const { job } = item;
  const mark = (job ?? (item as OpenRun)).batch;
  if (mark?.done === false && mark !== term.batch.mark) {
    term.setAside.push(ticket);
    return true;
  }
  if (isPaused(term, item)) {
    term.paused.push(ticket);
    term.review(job);
    return true;
  }
  if (!job || (item instanceof OpenRun && item.holds) || job.policy!.overlap === "allow" || !term.cache.isBusy(job))
    return false;
  applyOverlap(term, ticket, job);
  return true;
}

function admit(term: Term, ticket: Ticket): void {
  const { item } = ticket;
  const trigger = item instanceof CachedTrigger ? item : undefined;
  if (trigger && !ticket.readyAt && term.now - ticket.dueAt > trigger.plan!.threshold) ticket.cause ??= "downtime";
  if (isHeldUp(term, ticket)) return;
  if (term.queue.lineUp(ticket)) {
    ticket.readyAt ||= term.now;
  } else {
    ticket.readyAt = 0;
    ticket.cause ??= "no-executor";
    if (trigger) trigger.excusedThrough = -Infinity;
  }
}

/** Each part is a run of its own, so that it can fail and be retried alone. The first keeps the id. */
function splitIntoParts(term: Term, whole: OpenRun): void {
  const peers = term.queue.candidates(whole);
  const { row, detail } = whole;
  peers.forEach((peer, index) => {
    const run =
      index === 0
        ? whole
        : new OpenRun({ ...row, id: `${row.id}.${index}` }, { ...detail, key: undefined }, whole.shard, whole.job);
    run.firedBy = whole.firedBy;
    run.dueAt = whole.dueAt;
    run.sentAt = term.now;
    run.note({ part: { index, total: peers.length }, meantFor: peer.id });
    if (run !== whole) term.cache.add(run);
    term.cache.hold(run);
    if (run.holds) run.row.wake_at = 0;
    term.batch.write(run);
    term.enqueue(run);
  });
}

function start(term: Term, run: OpenRun, peer: Peer): void {
  const { row, job } = run;
  if (routeOf(run) === "broadcast" && !run.detail?.part) return splitIntoParts(term, run);
  row.state = "running";
  row.attempt++;
  row.executor = peer.id;
  row.fence = run.shard.nextFence();
  row.wake_at = 0;
  if (job) {
    row.pool = job.pool;
    row.task = job.task;
  }
  run.sentAt = Math.max(term.now, run.dueAt);
  run.beginAttempt(peer);
  term.cache.hold(run);
  if (policyOf(run)?.timeout) term.cache.timed.add(run);
  term.batch.write(run);
  term.batch.started.push(run);
}

/** Plans up to `limit` fires that are due within `reach` milliseconds. Returns true if there may be more to do at once. */
export function dispatch(term: Term, limit: number, reach: number): boolean {
  const { queue } = term;
  // Bounded, so that the first of a herd start while the rest are still on the timeline.
  let admissions = 2 * limit;
  for (let taken = 0; taken < limit; taken++) {
    for (let due; admissions > 0 && (due = queue.popDue(term.now, reach)); admissions--) admit(term, due);
    const next = queue.take();
    if (!next) return admissions === 0;
    if (isHeldUp(term, next.ticket)) continue;
    const run = runFor(term, next.ticket);
    if (run) start(term, run, next.peer);
  }
  return true;
}
