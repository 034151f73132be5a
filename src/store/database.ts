import { setTimeout as sleep } from "node:timers/promises";
import { raw, type Sql } from "sql-template-tag";
import { CarillonError, messageOf } from "../model/errors.js";
import { backoff } from "../runtime/backoff.js";
import { clearTimeout, performance, setTimeout } from "../runtime/timers.js";
import type { Connection, Driver, Pool, PoolOptions, Reply, Runner, Statement } from "./dialects/dialect.js";
import { GIVING_WAY } from "./row-locks.js";
import { Session } from "./session.js";

const CONFLICT_TRIES = 12;
/** After giving way so often, which takes about a tenth of a second, a transaction waits for what it needs. */
const MOST_TIMES_GIVING_WAY = 6;
/** Milliseconds. A transaction that has run for longer costs too much to repeat. */
const GIVES_WAY_WITHIN = 250;

export interface DatabaseOptions extends PoolOptions {
  /** Milliseconds after which a statement is given up and its connection destroyed, as in a silent partition. */
  deadline: number;
  /**
   * With `lockWait`: a transaction that gives up on a lock is tried again until the deadline. Between tries it holds no
   * lock and no connection, so whoever keeps it waiting does not, through it, hold up others.
   */
  waitsInTurns?: true;
}

const isUnavailable = (error: unknown): boolean => error instanceof CarillonError && error.code === "unavailable";

/** A pool of connections. Statements made on it directly commit one by one. */
export class Database extends Session {
  /** A connection has been destroyed, and the server may not have noticed. Whoever cleans up after it clears this. */
  abandoned = false;
  private readonly pool: Pool;
  private readonly begin: Statement[];

  constructor(
    readonly driver: Driver,
    prefix: string,
    private readonly options: DatabaseOptions,
  ) {
    super(driver.dialect, prefix, { run: (statement) => this.runAlone(statement) });
    this.pool = driver.pool(options);
    this.begin = driver.dialect.begin(options);
  }

  /** False for SQLite, which runs in this process. */
  get isRemote(): boolean {
    return this.driver.remote;
  }

  /** Another pool on the same store, for work that must never queue behind this one's. */
  separate(options: DatabaseOptions): Database {
    return new Database(this.driver, this.prefix, options);
  }

  /**
   * `work` may be run again after losing a race, so it must change nothing outside the database. If it is `ready`, which
   * is to say that it has nothing left to decide, it builds its statements while SQLite is busy with another's. Unless
   * it is `patient`, it fails the first time that it gives up on a lock.
   */
  async transaction<T>(work: (tx: Session) => Promise<T>, { ready = false, patient = true } = {}): Promise<T> {
    const giveUpAt = performance.now() + this.options.deadline;
    for (let conflicts = 0, waits = 0, gaveWay = 0; ;) {
      const onCommit: (() => void)[] = [];
      let value: T;
      try {
        const givesWay = this.isRemote && gaveWay < MOST_TIMES_GIVING_WAY;
        value = await this.transactOnce(work, "COMMIT", { ready, givesWay }, onCommit);
      } catch (error) {
        if (error === GIVING_WAY) await sleep(backoff(++gaveWay, 2, 50));
        else if (patient && this.options.waitsInTurns && this.dialect.isLockTimeout(error)) {
          if (performance.now() > giveUpAt) {
            throw new CarillonError(
              "unavailable",
              "another transaction has kept what this call needs locked for too long",
            );
          }
          await sleep(backoff(++waits, 100, 1000));
        } else {
          if (++conflicts === CONFLICT_TRIES || !this.dialect.isConflict(error)) throw error;
          await sleep(backoff(conflicts, 2, 500));
        }
        continue;
      }
      for (const callback of onCommit) callback();
      return value;
    }
  }

  /** Why a transaction failed. Anything that is not known to pass by itself counts as a refusal of what it wrote. */
  causeOf(error: unknown): "outage" | "lock" | "conflict" | "refusal" {
    if (isUnavailable(error)) return "outage";
    if (this.dialect.isLockTimeout(error)) return "lock";
    return this.dialect.isConflict(error) ? "conflict" : "refusal";
  }

  /** Runs `work` once, in a transaction that is rolled back, to see whether the database takes it. */
  async rehearse(work: (tx: Session) => Promise<unknown>): Promise<void> {
    await this.transactOnce(work, "ROLLBACK", { ready: false, givesWay: false }, []);
  }

  /** For MySQL and MariaDB: a session whose reads lock nothing, and also see rows that have yet to be committed. */
  readingUncommitted(): Session {
    const run = (statement: Sql): Promise<Reply> =>
      this.runOnOne("read", raw("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"), statement);
    return new Session(this.dialect, this.prefix, { run });
  }

  /** For a pool of one connection. */
  connectionId(): Promise<number | undefined> {
    return this.withConnection("read", async ({ id }) => id && this.guard(id));
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private async transactOnce<T>(
    work: (tx: Session) => Promise<T>,
    ending: "COMMIT" | "ROLLBACK",
    { ready, givesWay }: { ready: boolean; givesWay: boolean },
    onCommit: (() => void)[],
  ): Promise<T> {
    const { pipelines, remote } = this.driver;
    const connection = await this.connect("write");
    let open = true;
    let failed = false;
    let last = Promise.resolve<Reply>({ rows: [], count: 0 });
    // After an outage the connection may be dead, or on a server that is no longer the primary.
    let broken = false;
    const send = async (statement: Statement): Promise<Reply> => {
      if (!open) throw new Error("the transaction has ended");
      return this.guard(connection.run(statement)).catch((error: unknown) => {
        failed = true;
        broken ||= isUnavailable(error);
        throw error;
      });
    };
    // Once a statement has failed, all that follow fail with its error. None is sent: if it was the transaction's
    // beginning that failed, the server would commit them one by one.
    const run = (statement: Statement): Promise<Reply> => {
      const sent = pipelines && !failed ? send(statement) : undefined;
      sent?.catch(() => {});
      return (last = last.then(() => sent ?? send(statement)));
    };
    const queue = (statement: Statement): void => void run(statement).catch(() => {});

    try {
      this.begin.forEach(queue);
      // SQLite begins by waiting for its one lock, and what `work` decides must be decided under that.
      if (remote ? !pipelines : !ready) await last;
      const givesWayUntil = givesWay ? performance.now() + GIVES_WAY_WITHIN : 0;
      const runner: Runner = { run, queue, ordered: true, mayGiveWay: () => performance.now() < givesWayUntil };
      const value = await work(new Session(this.dialect, this.prefix, runner, onCommit));
      await run(raw(ending));
      return value;
    } catch (error) {
      open = false;
      // A rollback that was queued behind a failure would be passed over.
      await last.catch(() => {});
      broken ||= !(await this.guard(connection.run(raw("ROLLBACK"))).catch(() => false));
      throw error;
    } finally {
      open = false;
      this.release(connection, broken);
    }
  }

  private async runAlone(statement: Statement): Promise<Reply> {
    const reads = /^\s*SELECT/.test(statement.strings[0]!);
    // PostgreSQL's limit on waiting is set for each transaction.
    if (!reads && this.options.lockWait) return this.transaction((tx) => tx.runner.run(statement));
    const { keepToIndexes } = this.dialect;
    const first = statement.goesByKey && keepToIndexes ? [keepToIndexes] : [];
    return this.runOnOne(reads ? "read" : "write", ...first, statement);
  }

  /** Runs the statements in order on one connection, and resolves to the last one's reply. */
  private runOnOne(purpose: "read" | "write", ...statements: Statement[]): Promise<Reply> {
    return this.withConnection(purpose, async (connection) => {
      const replies = await this.guard(Promise.all(statements.map((statement) => connection.run(statement))));
      return replies.at(-1)!;
    });
  }

  private async withConnection<T>(purpose: "read" | "write", work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = await this.connect(purpose);
    let broken = false;
    try {
      return await work(connection);
    } catch (error) {
      broken = isUnavailable(error);
      throw error;
    } finally {
      this.release(connection, broken);
    }
  }

  private release(connection: Connection, broken: boolean): void {
    this.abandoned ||= broken;
    connection.release(broken);
  }

  private async connect(purpose: "read" | "write"): Promise<Connection> {
    try {
      return await this.pool.connect(purpose);
    } catch (error) {
      throw new CarillonError("unavailable", `cannot reach the database: ${messageOf(error)}`);
    }
  }

  /** Turns an outage, or an answer that is overdue, into an `unavailable` error. */
  private guard<T>(answer: Promise<T>): Promise<T> {
    return this.inTime(answer).catch((error: unknown) => {
      if (error instanceof CarillonError || !this.dialect.isOutage(error)) throw error;
      throw new CarillonError("unavailable", `cannot reach the database: ${messageOf(error)}`);
    });
  }

  private inTime<T>(answer: Promise<T>): Promise<T> {
    if (!this.driver.remote) return answer;
    const { deadline } = this.options;
    return new Promise((resolve, reject) => {
      const giveUp = (): void =>
        reject(new CarillonError("unavailable", `the database gave no answer in ${deadline} ms`));
      const timer = setTimeout(giveUp, deadline);
      answer.finally(() => clearTimeout(timer)).then(resolve, reject);
    });
  }
}
