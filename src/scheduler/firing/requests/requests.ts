/** Carries out the work that reaches a shard's owner as change rows. Each row is deleted in the transaction that does its work, so that happens once. */
import { CarillonError, messageOf } from "../../../model/errors.js";
import { createContext } from "../../../operations/calls/invoke.js";
import type { Services } from "../../../operations/calls/operation.js";
import { writeDefinitions } from "../../../operations/definitions/write.js";
import { recordOf } from "../../../runs/lifecycle.js";
import type { RunRecorder } from "../../../runs/save.js";
import { submitRuns } from "../../../runs/submit.js";
import type { Logger } from "../../../runtime/logger.js";
import { deleteChanges, type OwnerRequest } from "../../../store/changes.js";
import { holdLease, type Lease } from "../../../store/cluster/leases.js";
import type { Database } from "../../../store/database.js";
import { type Session, slices } from "../../../store/session.js";
import type { Fleet } from "../../executors/fleet.js";
import type { PendingRequest } from "../loading/loader.js";
import { feedBackfills } from "./backfill.js";
import { fireDependents } from "./dependents.js";

export interface RequestOptions {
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
  { db, services, logger }: RequestOptions,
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

async function carryOutTogether(pending: PendingRequest[], options: RequestOptions): Promise<void> {
  const { db, lease, services, recorder, fleet, logger } = options;
  const requests = pending.map(({ request }) => request);
  const submitted = requests.flatMap((request) => (request.type === "enqueue" ? request.runs : []));
  const signals = requests.flatMap((request) => (request.type === "upstream" ? request.signals : []));
  const news = requests.flatMap((request) => (request.type === "backfill" ? request.news : []));
  const events = requests.flatMap((request) => (request.type === "events" ? request.events : []));
  await db.transaction(async (tx) => {
    tx.afterCommit(() => events.forEach(([name, event]) => services.events.emit(name, event)));
    const now = services.now();
    await holdLease(tx, lease);
    await consume(
      tx,
      pending.map(({ id }) => id),
    );
    // Their caller can no longer be refused.
    await submitRuns(tx, submitted.map(recordOf), now, { anyHolder: true });
    await fireDependents(tx, signals, { recorder, events: services.events, now });
    await feedBackfills(tx, news, {
      now,
      capacityOf: (pool) => fleet.linked.reduce((sum, peer) => sum + (peer.pool === pool ? peer.concurrency : 0), 0),
      onDamage: (id) => logger.error({ backfill: id }, `The backfill ${id} is unreadable, and cannot go on`),
    });
  });
}

/** Resolves to the ids of the rows that failed by a fault of their own. They are still stored. */
export async function carryOutRequests(pending: PendingRequest[], options: RequestOptions): Promise<number[]> {
  const failed: number[] = [];
  const attempt = async (some: PendingRequest[]): Promise<void> => {
    const { id, request } = some[0]!;
    try {
      await (request.type === "put" ? put(id, request, options) : carryOutTogether(some, options));
    } catch (error) {
      if (error instanceof CarillonError && error.code === "unavailable") throw error;
      // Later puts must not overtake one that only the database has turned down.
      if (request.type === "put" && (error as { code?: unknown }).code !== undefined) throw error;
      // If this fails too, the fault is the store's or the lease's.
      await options.db.transaction((tx) => holdLease(tx, options.lease));
      if (some.length > 1) {
        for (const half of slices(some, Math.ceil(some.length / 2))) await attempt(half);
        return;
      }
      options.logger.error({ change: id }, `Could not act on the change row ${id}, will retry: ${messageOf(error)}`);
      failed.push(id);
    }
  };
  for (const each of pending) if (each.request.type === "put") await attempt([each]);
  const others = pending.filter(({ request }) => request.type !== "put");
  if (others.length > 0) await attempt(others);
  return failed;
}
