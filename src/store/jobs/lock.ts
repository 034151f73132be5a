/**
 * Rows of `settings` that serve as locks, held until the transaction ends. Firing takes none. Each counts the times that
 * it has been taken exclusively, from which a caller's transaction learns that its reads are out of date.
 */
import sql, { empty, type Sql } from "sql-template-tag";
import { outdatedSnapshot } from "../borrowed-session.js";
import type { Session } from "../session.js";

const GUARDED = {
  "definitions-lock": "a group's pause, a calendar or a source's jobs changed",
  "dependencies-lock": "dependencies between jobs changed",
};

type Lock = keyof typeof GUARDED;

async function readCount(session: Session, lock: Lock, locking: Sql = empty): Promise<number> {
  const row = await session.one<{ amount: number | null }>(
    sql`SELECT amount FROM {settings} t WHERE name = ${lock} ${locking}`,
  );
  return row?.amount ?? 0;
}

/** Throws if this is a caller's transaction that cannot see all that has been committed under the lock. */
export async function requireLatest(tx: Session, lock: Lock): Promise<void> {
  if (!tx.committed) return;
  const committed = await readCount(tx.committed, lock);
  if ((await readCount(tx, lock)) < committed) throw outdatedSnapshot(GUARDED[lock]);
}

async function take(tx: Session, lock: Lock, mode: "shared" | "exclusive"): Promise<void> {
  const count = await readCount(tx, lock, mode === "shared" ? tx.dialect.forShare : tx.dialect.forUpdate);
  await requireLatest(tx, lock);
  if (mode === "exclusive") await tx.run(sql`UPDATE {settings} SET amount = ${count + 1} WHERE name = ${lock}`);
}

/**
 * Writes to single jobs share the lock. A write that affects jobs which it cannot name beforehand (a group's pause, a
 * calendar, a prune) takes it exclusively, so that no job is added or changed without its seeing it.
 */
export function lockDefinitions(tx: Session, mode: "shared" | "exclusive"): Promise<void> {
  return take(tx, "definitions-lock", mode);
}

/** Taken after `lockDefinitions` by a write that adds dependencies, so that two cannot make a cycle between them. */
export function lockDependencies(tx: Session): Promise<void> {
  return take(tx, "dependencies-lock", "exclusive");
}
