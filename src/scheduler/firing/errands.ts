/** Carries out work that arrived as change rows. Deleting the row in the same transaction makes it happen once. */
import { CarillonError, messageOf } from "../../model/errors.js";
import { writeDefinitions } from "../../operations/definitions/write.js";
import { createContext } from "../../operations/calls/invoke.js";
import type { Services } from "../../operations/calls/operation.js";
import type { Logger } from "../../runtime/logger.js";
import type { Errand } from "../../store/changes.js";
import type { Database } from "../../store/database.js";
import { holdLease, type Lease } from "../../store/cluster/leases.js";
import { enqueue } from "../../store/runs/pending.js";
import { type Session, slices } from "../../store/session.js";
import { changes } from "../../store/tables.js";
import type { Fleet } from "../executors/fleet.js";
import { feedBackfills } from "./backfill.js";
import { announceDependents, fireDependents } from "./dependents.js";
import type { Polled } from "./intake.js";

export interface ErrandOptions {
  /** The firing connection. */
  db: Database;
  lease: Lease;
  services: Services;
  logger: Logger;
  fleet: Fleet;
}

async function consume(tx: Session, ids: number[]): Promise<void> {
  if ((await tx.delete(changes, ids)) !== ids.length) throw new Error("another node has acted on this node's changes");
}

async function put(
  id: number,
  errand: Extract<Errand, { type: "put" }>,
  { db, services, logger }: ErrandOptions,
): Promise<void> {
  const { jobs, ifAbsent, force, actor } = errand;
  const context = createContext(services, { name: actor, role: "admin" }, "jobs.put");
  try {
    await writeDefinitions(context, { jobs, ifAbsent, onConflict: force ? "force" : "refuse" }, (tx) =>
      consume(tx, [id]).then(() => ({})),
    );
  } catch (error) {
    if (!(error instanceof CarillonError) || error.code === "unavailable") throw error;
    // It was checked when it was asked for, so something has changed since.
    logger.error({}, `A put made in an application's transaction was refused: ${error.message}`);
    await db.delete(changes, [id]);
  }
}

/** Resolves to the rows that failed by a fault of their own. They are still stored. */
export async function runErrands(errands: Polled["errands"], options: ErrandOptions): Promise<number[]> {
  const failed: number[] = [];
  const attempt = async (some: Polled["errands"]): Promise<void> => {
    const { id, errand } = some[0]!;
    try {
      await (errand.type === "put" ? put(id, errand, options) : runTogether(some, options));
    } catch (error) {
      if (error instanceof CarillonError && error.code === "unavailable") throw error;
      // Later puts must not overtake one that only the database has turned down.
      if (errand.type === "put" && (error as { code?: unknown }).code !== undefined) throw error;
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
  for (const each of errands) if (each.errand.type === "put") await attempt([each]);
  const others = errands.filter(({ errand }) => errand.type !== "put");
  if (others.length > 0) await attempt(others);
  return failed;
}

async function runTogether(others: Polled["errands"], options: ErrandOptions): Promise<void> {
  const fires = await options.db.transaction(async (tx) => {
    const now = options.services.now();
    await holdLease(tx, options.lease);
    await consume(
      tx,
      others.map(({ id }) => id),
    );
    await enqueue(
      tx,
      others.flatMap(({ errand }) => (errand.type === "enqueue" ? errand.runs : [])),
      now,
    );
    const fired = await fireDependents(
      tx,
      others.flatMap(({ errand }) => (errand.type === "upstream" ? errand.signals : [])),
      now,
    );
    await feedBackfills(
      tx,
      others.flatMap(({ errand }) => (errand.type === "backfill" ? errand.news : [])),
      {
        now,
        capacityOf: (pool) =>
          options.fleet.linked.reduce((sum, peer) => sum + (peer.pool === pool ? peer.concurrency : 0), 0),
        onDamage: (id) => options.logger.error({ backfill: id }, `The backfill ${id} is unreadable, and cannot go on`),
      },
    );
    return fired;
  });
  announceDependents(fires, options.services.events);
}
