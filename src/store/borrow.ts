/**
 * Writing inside a transaction that the caller has opened on a connection of its own. The write is the real one, made by
 * the same queries as any other, within a savepoint. So it is there from the commit, and a refusal leaves nothing.
 */
import sql, { raw } from "sql-template-tag";
import { CarillonError, messageOf } from "../model/errors.js";
import { invalidTransaction, isAdapter } from "../model/transaction.js";
import { BorrowedSession } from "./borrowed-session.js";
import { readStoreId } from "./cluster/identity.js";
import type { Database } from "./database.js";
import type { Borrowed } from "./dialects/dialect.js";
import { Session } from "./session.js";

const SAVEPOINT = "SAVEPOINT carillon_call";
/** Only a connection whose character set holds all of Unicode gives this back. */
const WIDEST_CHARACTER = "\u{1F514}";

const storeIds = new WeakMap<Database, string>();
/** For each transaction, the end of its latest call. The savepoints of two calls must not interleave. */
const latestCalls = new WeakMap<object, Promise<unknown>>();

/** An ORM wraps the driver's error in its own. */
function causesOf(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...causesOf(error.cause)] : [error];
}

const explain =
  (message: string) =>
  (error: unknown): never => {
    if (error instanceof CarillonError) throw error;
    throw invalidTransaction(`${message} (${messageOf(causesOf(error).at(-1)).trim()})`);
  };

async function requireSameStore(db: Database, own: Session): Promise<void> {
  const elsewhere = "is not on the store's database";
  if (!storeIds.has(db)) storeIds.set(db, await readStoreId(db));
  const row = await own
    .one<{ content: string; name: string }>(
      sql`SELECT content, ${WIDEST_CHARACTER} AS name FROM {settings} WHERE name = 'store-id'`,
    )
    .catch(explain(`${elsewhere}, or may not read its tables`));
  if (row?.content !== JSON.stringify(storeIds.get(db))) throw invalidTransaction(elsewhere);
  if (row.name !== WIDEST_CHARACTER)
    throw invalidTransaction("its connection cannot carry all text; give it the charset utf8mb4");
}

async function withinSavepoint<T>(db: Database, borrowed: Borrowed, work: (tx: Session) => Promise<T>): Promise<T> {
  const own = new Session(borrowed.dialect, db.prefix, borrowed.runner);
  const rollBack = (): Promise<number> => own.run(raw(`ROLLBACK TO ${SAVEPOINT}`));
  const release = (): Promise<number> => own.run(raw(`RELEASE ${SAVEPOINT}`));
  await own
    .run(raw(SAVEPOINT))
    .then(own.dialect.forgetsSavepoints && rollBack)
    .catch(explain("must have begun, and be neither ended nor failed"));

  for (let tries = 1; ; tries++) {
    const tx = new BorrowedSession(own, db);
    try {
      if (tries === 1) await requireSameStore(db, own);
      const value = await work(tx).finally(() => tx.end());
      await release();
      return value;
    } catch (error) {
      // If the database has ended the whole transaction, as MySQL does in a deadlock, the caller must get its error.
      await rollBack().catch(() => Promise.reject(error));
      // Another writer may have created the same job first, which a second try finds.
      if (tries === 1 && causesOf(error).some((each) => db.dialect.isConflict(each))) continue;
      await release();
      throw error;
    }
  }
}

/**
 * Runs `work`, perhaps twice, as a part of the caller's transaction that is all or nothing. The database's own errors are
 * thrown as they are, so that the caller's rules for trying a transaction again still apply.
 */
export async function borrowTransaction<T>(
  db: Database,
  handle: unknown,
  work: (tx: Session) => Promise<T>,
): Promise<T> {
  const given = Object(handle) as object;
  const borrowed = db.driver.borrow(given);
  if (!borrowed) {
    throw invalidTransaction(
      "must be one connection to the store's own database (a pg client or a mysql2 connection), not a pool; wrap an ORM's transaction in its adapter from carillon/transactions",
    );
  }
  const transaction = isAdapter(given) ? given.adapts : given;
  const call = (latestCalls.get(transaction) ?? Promise.resolve()).then(() => withinSavepoint(db, borrowed, work));
  const ignore = (): void => {};
  latestCalls.set(transaction, call.then(ignore, ignore));
  return call;
}
