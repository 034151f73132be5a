/**
 * Rows of `settings` that serve as locks, held until the transaction ends. Firing takes none. Each counts the times that
 * it has been taken exclusively. So PostgreSQL refuses it to a caller's transaction whose snapshot is older than that.
 */
import sql from "sql-template-tag";
import { outdatedSnapshot } from "../borrowed-session.js";
import type { Session } from "../session.js";

async function takeExclusively(tx: Session, lock: string): Promise<void> {
  await tx.run(sql`UPDATE {settings} SET amount = COALESCE(amount, 0) + 1 WHERE name = ${lock}`);
}

/**
 * Writes to single jobs share the lock. A write that affects jobs which it cannot name beforehand (a group's pause, a
 * calendar, a prune) takes it exclusively, so that no job is added or changed without its seeing it.
 */
export async function lockDefinitions(tx: Session, mode: "shared" | "exclusive"): Promise<void> {
  if (mode === "exclusive") await takeExclusively(tx, "definitions-lock");
  else await tx.all(sql`SELECT name FROM {settings} t WHERE name = 'definitions-lock' ${tx.dialect.forShare}`);
}

/** Taken after `lockDefinitions` by a write that adds dependencies, so that two cannot make a cycle between them. */
export async function lockDependencies(tx: Session): Promise<void> {
  // The check comes between locking and counting, as on MySQL the new count would hide an old snapshot.
  await tx.all(sql`SELECT name FROM {settings} t WHERE name = 'dependencies-lock' ${tx.dialect.forUpdate}`);
  await requireLatestDependencies(tx);
  await takeExclusively(tx, "dependencies-lock");
}

/** Throws if this is a caller's transaction whose snapshot lacks a dependency that has been committed. */
export async function requireLatestDependencies(tx: Session): Promise<void> {
  if (!tx.committed) return;
  const countIn = async (session: Session): Promise<number> =>
    (await session.one<{ amount: number | null }>(sql`SELECT amount FROM {settings} WHERE name = 'dependencies-lock'`))!
      .amount ?? 0;
  const committed = await countIn(tx.committed);
  if ((await countIn(tx.snapshot)) < committed) throw outdatedSnapshot("dependencies between jobs changed");
}
