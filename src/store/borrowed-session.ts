/**
 * A session in a caller's transaction, whose isolation level is not ours to choose. Above READ COMMITTED its plain reads
 * are as old as the transaction. PostgreSQL then refuses to lock a row that has changed since. MySQL does not, and also
 * locks the gap in which a missing row would lie, or which borders on a range, and so stops others from inserting rows.
 * At SERIALIZABLE it does that even for a plain read. So on MySQL:
 * - Only rows that exist are locked, each by its whole key.
 * - Plain reads go to one of our own connections, at READ UNCOMMITTED. They see the caller's rows, and lock nothing. They
 *   are exact for whatever the transaction has locked; elsewhere they may show another's write that is then rolled back.
 */
import sql, { join, raw, type Sql } from "sql-template-tag";
import { CarillonError } from "../model/errors.js";
import type { Database } from "./database.js";
import type { AnyRow, Runner } from "./dialects/dialect.js";
import { Session } from "./session.js";
import { type Column, type RowOf, type Table, typeOf } from "./table.js";

type Key = string | number;

/** The transaction's reads leave out a commit that the call depends on. */
export function outdatedSnapshot(what: string): CarillonError {
  return new CarillonError("conflict", `${what} after this transaction began to read; run the transaction again`);
}

/** Between them these see every row that a write must reckon with: the transaction's own, and all that are committed. */
export function readersOf(tx: Session): Session[] {
  return tx.committed ? [tx, tx.committed] : [tx];
}

function readKeys(session: Session, { name, key, columns }: Table, firsts: readonly Key[]): Promise<AnyRow[]> {
  const head = raw(`SELECT ${key.join(", ")} FROM {${name}} WHERE ${key[0]}`);
  return session.allAmong(typeOf(columns[key[0]!]!), firsts, (among) => sql`${head} ${among}`);
}

/** The whole keys of the rows whose key starts with one of `firsts`. */
async function findKeys(readers: Session[], table: Table, firsts: readonly Key[]): Promise<AnyRow[]> {
  return (await Promise.all(readers.map((reader) => readKeys(reader, table, firsts)))).flat();
}

const isPlainRead = ({ sql: text }: Sql): boolean =>
  /^\s*SELECT/.test(text) && !/FOR UPDATE|LOCK IN SHARE MODE/.test(text);

function anyOf({ key }: Table, rows: AnyRow[]): Sql {
  if (rows.length === 0) return raw("false");
  const testOf = (row: AnyRow): Sql[] => key.map((name) => sql`${raw(name)} = ${row[name]}`);
  return join(
    rows.map((row) => join(testOf(row), " AND ", "(", ")")),
    " OR ",
  );
}

/** A test for the rows whose key starts with one of `firsts`, under which a locking read locks no other rows' places. */
export async function rowsToLock(tx: Session, table: Table, firsts: readonly Key[]): Promise<Sql> {
  if (tx.dialect.locksGaps) return anyOf(table, await findKeys(readersOf(tx), table, firsts));
  const first = table.key[0]!;
  return sql`${raw(first)} ${tx.dialect.among(typeOf(table.columns[first]!), firsts)}`;
}

export class BorrowedSession extends Session {
  override readonly committed: Session | undefined;
  override readonly snapshot: Session;
  /** On MySQL, the readers for work whose turn has come. */
  private readonly outside: Session[];
  private last: Promise<unknown> = Promise.resolve();

  /** `own` runs statements on the caller's connection. */
  constructor(
    private readonly own: Session,
    db: Database,
  ) {
    const uncommitted = own.dialect.locksGaps && db.readingUncommitted();
    const through = (choose: (statement: Sql) => Session): Runner => ({
      ordered: true,
      run: (statement) => this.inTurn(() => choose(statement).runner.run(statement)),
    });
    super(
      own.dialect,
      own.prefix,
      through((statement) => (uncommitted && isPlainRead(statement) ? uncommitted : own)),
    );
    this.snapshot = new Session(
      own.dialect,
      own.prefix,
      through(() => own),
    );
    this.outside = uncommitted ? [uncommitted, db] : [];
    // On SQLite the caller is the only writer, and its reads are up to date.
    this.committed = db.driver.remote ? db : undefined;
  }

  /** Nobody sees the caller commit, so nothing is called back. */
  override afterCommit(): void {}

  override update<C extends Record<string, Column>>(
    table: Table<C>,
    rows: readonly Partial<RowOf<Table<C>>>[],
    columns: { set: readonly (keyof C & string)[]; expect?: readonly (keyof C & string)[] },
  ): Promise<number> {
    // The rows of a table with a longer key are updated only after a locking read has found them.
    if (!this.dialect.locksGaps || table.key.length > 1) return super.update(table, rows, columns);
    const keyOf = (row: AnyRow): Key => row[table.key[0]!] as Key;
    return this.inTurn(async () => {
      const present = new Set((await findKeys(this.outside, table, rows.map(keyOf))).map(keyOf));
      const found = rows.filter((row) => present.has(keyOf(row)));
      return this.own.update(table, found, columns);
    });
  }

  override delete<C extends Record<string, Column>>(table: Table<C>, keys: readonly Key[]): Promise<number> {
    if (!this.dialect.locksGaps) return super.delete(table, keys);
    return this.inTurn(async () =>
      this.own.deleteMatching(table, table.key, await findKeys(this.outside, table, keys)),
    );
  }

  /** Waits for the statements under way, and refuses any more, so that none can follow a rollback to the savepoint. */
  async end(): Promise<void> {
    await this.inTurn(() => Promise.reject(new Error("the call has ended"))).catch(() => {});
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.last.then(work);
    this.last = result;
    return result;
  }
}
