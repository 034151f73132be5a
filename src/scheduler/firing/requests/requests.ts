/** Carries out the work that reaches a shard's owner as change rows. Each row is deleted in the transaction that does its work, so that happens once. */
import { CarillonError, messageOf } from "../../../model/errors.js";
import { laneOf } from "../../../model/lane.js";
import { createContext } from "../../../operations/calls/invoke.js";
import type { Services } from "../../../operations/calls/operation.js";
import { writeDefinitions } from "../../../operations/definitions/write.js";
import { moveToLane, recordOf, type RunRecord } from "../../../runs/lifecycle.js";
import type { RunRecorder } from "../../../runs/save.js";
import { submitRuns } from "../../../runs/submit.js";
import { findFailing } from "../../../runtime/bisect.js";
import type { Logger } from "../../../runtime/logger.js";
import { deleteChanges, type OwnerRequest, sendUpstreamSignals, type Signal } from "../../../store/changes.js";
import { holdLease, type Lease } from "../../../store/cluster/leases.js";
import type { Database } from "../../../store/database.js";
import { CHECK_LOCKS_EVERY, tryLockTriggers } from "../../../store/row-locks.js";
import type { Session } from "../../../store/session.js";
import type { OpenRunRow } from "../../../store/tables.js";
import type { Fleet } from "../../executors/fleet.js";
import type { PendingRequest } from "../loading/loader.js";
import { feedBackfills } from "./backfill.js";
import { fireDependents } from "./dependents.js";
import { followSteps } from "./steps.js";

/** For a lock that was found only by waiting for it. Each try blocks the firing loop, so tries are far apart. */
const RETRY_LOCKED_AFTER = 5000;
const RETRY_FAILED_AFTER = 30_000;

export interface CarryOutOptions {
  /** The firing connection. */
  db: Database;
  lease: Lease;
  services: Services;
  recorder: RunRecorder;
  logger: Logger;
  fleet: Pick<Fleet, "linked">;
}

async function consume(tx: Session, ids: number[]): Promise<void> {
  if ((await deleteChanges(tx, ids)) !== ids.length) throw new Error("another node has acted on this node's changes");
}

/** A put that 0.1.0 left in a caller's transaction. */
async function put(
  id: number,
  request: Extract<OwnerRequest, { type: "put" }>,
  { db, services, logger }: CarryOutOptions,
): Promise<void> {
  const { jobs, ifAbsent, force, actor } = request;
  const context = createContext(services, { name: actor, role: "admin" }, "jobs.put");
  try {
    await writeDefinitions(context, { jobs, ifAbsent, onConflict: force ? "force" : "refuse" }, (tx) =>
      consume(tx, [id]).then(() => ({})),
    );
  } catch (error) {
    if (!(error instanceof CarillonError) || error.code === "unavailable") throw error;
    // It was checked when it was asked for, so something has changed since.
    logger.error({}, `A put made in an application's transaction was refused: ${error.message}`);
    await deleteChanges(db, [id]);
  }
}

const signalsOf = ({ request }: PendingRequest): Signal[] => (request.type === "upstream" ? request.signals : []);

/** Resolves to the rows that it has left, because another transaction holds the triggers of every job that they signal. */
async function carryOutTogether(
  all: PendingRequest[],
  options: CarryOutOptions,
  refusals?: ReadonlyMap<string, string>,
): Promise<number[]> {
  const { db, lease, services, recorder, fleet, logger } = options;
  const work = async (tx: Session): Promise<number[]> => {
    await holdLease(tx, lease);
    const signalled = all.flatMap(signalsOf).map(([jobId]) => jobId);
    const locked = new Set(await tryLockTriggers(tx, signalled));
    const isLocked = ([jobId]: Signal): boolean => locked.has(jobId);
    const mustWait = (each: PendingRequest): boolean => signalsOf(each).length > 0 && signalsOf(each).every(isLocked);
    const pending = all.filter((each) => !mustWait(each));
    const requests = pending.map(({ request }) => request);
    const submitted = requests.flatMap((request) => (request.type === "enqueue" ? request.runs : []));
    const signals = pending.flatMap(signalsOf);
    const news = requests.flatMap((request) => (request.type === "backfill" ? request.news : []));
    const events = requests.flatMap((request) => (request.type === "events" ? request.events : []));
    tx.afterCommit(() => events.forEach(([name, event]) => services.events.emit(name, event)));
    const now = services.now();
    await consume(
      tx,
      pending.map(({ id }) => id),
    );
    // The call that asked for these runs has returned, so a key that another task holds cannot be reported as a conflict.
    await submitRuns(tx, submitted.map(recordOfEnqueued), now, { anyHolder: true });
    await sendUpstreamSignals(tx, signals.filter(isLocked));
    const free = signals.filter((signal) => !isLocked(signal));
    await fireDependents(tx, free, { recorder, events: services.events, now, refusals });
    await followSteps(
      tx,
      requests.flatMap((request) => (request.type === "steps" ? request.news : [])),
      now,
    );
    await feedBackfills(tx, news, {
      now,
      capacityOf: (pool) => fleet.linked.reduce((sum, peer) => sum + (peer.pool === pool ? peer.concurrency : 0), 0),
      onDamage: (id) => logger.error({ backfill: id }, `The backfill ${id} is unreadable, and cannot go on`),
    });
    return all.filter(mustWait).map(({ id }) => id);
  };
  return db.transaction(work, { patient: false });
}

/** The signals whose runs the database refuses, as `signal.join()`, each with its reason. */
async function findRefusedSignals(pending: PendingRequest[], options: CarryOutOptions): Promise<Map<string, string>> {
  const { db, services, recorder } = options;
  const distinct = new Map(pending.flatMap(signalsOf).map((signal) => [signal.join(), signal]));
  const refused = await findFailing([...distinct.values()], (signals) =>
    db
      .rehearse((tx) => fireDependents(tx, signals, { recorder, events: services.events, now: services.now() }))
      .then(
        () => undefined,
        (error: unknown) => (db.causeOf(error) === "refusal" ? messageOf(error) : undefined),
      ),
  );
  return new Map(refused.map(([signal, reason]) => [signal.join(), reason]));
}

/** A dependent whose run the database refuses, as when its upstream results are too large together, is recorded as failed. */
async function carryOutOrFail(pending: PendingRequest[], options: CarryOutOptions): Promise<number[]> {
  try {
    return await carryOutTogether(pending, options);
  } catch (error) {
    const refusals = options.db.causeOf(error) === "refusal" && (await findRefusedSignals(pending, options));
    if (!refusals || refusals.size === 0) throw error;
    return carryOutTogether(pending, options, refusals);
  }
}

/** Resolves to the rows that could not be acted on, each with the milliseconds until it should be tried again. */
export async function carryOutRequests(
  pending: PendingRequest[],
  options: CarryOutOptions,
): Promise<[number, number][]> {
  const { db, lease, logger } = options;
  const postponed: [number, number][] = [];
  // Whatever part succeeds is committed, so halving the list leaves only the rows that fail by themselves.
  const attempt = async (some: PendingRequest[]): Promise<{ error: unknown } | undefined> => {
    const { id, request } = some[0]!;
    try {
      if (request.type === "put") await put(id, request, options);
      else for (const left of await carryOutOrFail(some, options)) postponed.push([left, CHECK_LOCKS_EVERY]);
      return undefined;
    } catch (error) {
      if (db.causeOf(error) === "outage") throw error;
      // Later puts must not overtake one that only the database has turned down.
      if (request.type === "put" && (error as { code?: unknown }).code !== undefined) throw error;
      // If this fails too, the fault is the store's or the lease's.
      await db.transaction((tx) => holdLease(tx, lease));
      return { error };
    }
  };
  const puts = pending.filter(({ request }) => request.type === "put");
  const others = pending.filter(({ request }) => request.type !== "put");
  for (const together of [...puts.map((each) => [each]), others]) {
    for (const [{ id }, { error }] of await findFailing(together, attempt)) {
      const isLocked = db.causeOf(error) === "lock";
      if (!isLocked)
        logger.error({ change: id }, `Could not act on the change row ${id}, will retry: ${messageOf(error)}`);
      postponed.push([id, isLocked ? RETRY_LOCKED_AFTER : RETRY_FAILED_AFTER]);
    }
  }
  return postponed;
}

/** 0.1.0 had no lanes. */
function recordOfEnqueued(row: OpenRunRow): RunRecord {
  const run = recordOf(row);
  moveToLane(run, laneOf(run.row, run.detail));
  return run;
}
