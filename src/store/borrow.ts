/** Writing inside a transaction that the caller has opened on a connection of its own. */
import type { Database } from "./database.js";
import { Session } from "./session.js";

/** Undefined if `handle` is not a single connection to this kind of database. */
export function borrowSession(db: Database, handle: object): Session | undefined {
  const runner = db.driver.borrow(handle);
  return runner && new Session(db.dialect, db.prefix, runner);
}
