/** What the application, or a database's administrator, does in the store's database on connections of their own. */
import { DatabaseSync } from "@photostructure/sqlite";
import { createConnection } from "mysql2/promise";
import pg from "pg";
import { until } from "./cluster.js";

type Kind = "postgres" | "mysql" | "sqlite";
type Row = Record<string, unknown>;

interface Connection {
  /** The driver's own object. */
  handle: any;
  run: (statement: string) => Promise<Row[]>;
  begin(): Promise<unknown>;
  close(): Promise<unknown>;
}

const CONNECTORS: Record<Kind, (url: string) => Promise<Connection>> = {
  async postgres(url) {
    // A broken connection also rejects the query.
    const handle = new pg.Client(url).on("error", () => {});
    await handle.connect();
    const run = async (statement: string): Promise<Row[]> => (await handle.query(statement)).rows;
    return { handle, run, begin: () => run("BEGIN"), close: () => handle.end() };
  },
  async mysql(url) {
    const handle = (await createConnection(url.split("?")[0]!)).on("error", () => {});
    const run = async (statement: string): Promise<Row[]> => (await handle.query(statement))[0] as Row[];
    return { handle, run, begin: () => run("BEGIN"), close: async () => handle.destroy() };
  },
  async sqlite(url) {
    const handle = new DatabaseSync(url.slice("sqlite:".length));
    const run = async (statement: string): Promise<Row[]> => handle.prepare(statement).all() as Row[];
    // A wait inside SQLite would block this thread, and with it every proxy.
    const begin = (): Promise<void> => until("SQLite's write lock", () => run("BEGIN IMMEDIATE"), 5);
    const close = async (): Promise<void> => {
      // Closing leaves the transaction open until its statements have been collected.
      if (handle.isTransaction) handle.exec("ROLLBACK");
      handle.close();
    };
    return { handle, run, begin, close };
  },
};

const isRefusedJob = (column: string, of: string): string => `NEW.${column} IN (SELECT ${of} FROM chaos_refused)`;
const isSpoiled = (column: string): string => `NEW.${column} LIKE '%refuse this%'`;

/** For each table, the rows that the database refuses. tasks.js has the same text. */
const REFUSED = {
  carillon_runs: `${isSpoiled("detail")} OR ${isRefusedJob("job_name", "name")}`,
  carillon_open_runs: `${isSpoiled("detail")} OR ${isRefusedJob("job_name", "name")}`,
  carillon_job_states: isSpoiled("state"),
};

const REFUSAL = "'the fault run refuses this row'";

/** The statements that make a trigger which refuses the rows that meet a condition. */
const TRIGGERS: Record<Kind, (name: string, head: string, condition: string) => string[]> = {
  postgres: (name, head, condition) => [
    `CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN IF ${condition} THEN RAISE EXCEPTION ${REFUSAL}; END IF; RETURN NEW; END $$`,
    `${head} EXECUTE FUNCTION ${name}()`,
  ],
  mysql: (_, head, condition) => [
    `${head} IF ${condition} THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = ${REFUSAL}; END IF`,
  ],
  sqlite: (_, head, condition) => [`${head} WHEN ${condition} BEGIN SELECT RAISE(ABORT, ${REFUSAL}); END`],
};

export class OwnSql {
  readonly kind: Kind;

  constructor(private readonly url: string) {
    this.kind = url.split(":")[0] as Kind;
  }

  /** Unless `work` commits, the transaction is rolled back. */
  inTransaction<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.connected(async (connection) => {
      await connection.begin();
      return work(connection);
    });
  }

  /** Adds the application's table, and the triggers that refuse rows. */
  async prepare(): Promise<void> {
    // MySQL compares only text of one collation, so the table of refused jobs copies its column.
    await this.commit("CREATE TABLE chaos_refused AS SELECT name FROM carillon_jobs WHERE 1 = 0");
    await this.commit("CREATE TABLE chaos_orders (name VARCHAR(40) PRIMARY KEY)");
    for (const [table, condition] of Object.entries(REFUSED)) {
      for (const event of ["INSERT", "UPDATE"]) {
        const name = `refuse_${event}_${table}`;
        const head = `CREATE TRIGGER ${name} BEFORE ${event} ON ${table} FOR EACH ROW`;
        await this.commit(...TRIGGERS[this.kind](name, head, condition));
      }
    }
  }

  /** While `work` lasts, no run of the job can be written. */
  async refusing(job: string, work: () => Promise<void>): Promise<void> {
    await this.commit(`INSERT INTO chaos_refused VALUES ('${job}')`);
    await work();
    await this.commit(`DELETE FROM chaos_refused WHERE name = '${job}'`);
  }

  /** Locks the job's rows in one table while `work` lasts, or until the database goes away. SQLite locks all of it. */
  async locking(job: string, table: "triggers" | "open_runs" | "job_states", work: () => Promise<void>): Promise<void> {
    const lock = async ({ run }: Connection): Promise<void> => {
      const [{ id }] = (await run(`SELECT id FROM carillon_jobs WHERE name = '${job}'`)) as [Row];
      const [column, test] =
        table === "open_runs" ? ["id", `job_name = '${job}'`] : ["job_id", `job_id = ${Number(id)}`];
      // By their keys, because MySQL locks every row that it looks at.
      for (const row of await run(`SELECT ${column} FROM carillon_${table} WHERE ${test}`))
        await run(`SELECT 1 FROM carillon_${table} WHERE ${column} = '${String(row[column])}' FOR UPDATE`);
    };
    await until(`a lock on the rows of ${job}`, () =>
      this.connected(async (connection) => {
        // MySQL's default level would also lock the gaps, into which other jobs' rows go.
        if (this.kind === "mysql") await connection.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
        await connection.begin();
        if (this.kind !== "sqlite") await lock(connection);
        await work();
        return true;
      }),
    );
  }

  async committedOrders(): Promise<string[]> {
    const rows = await this.inTransaction(({ run }) => run("SELECT name FROM chaos_orders"));
    return rows.map(({ name }) => String(name));
  }

  async placesTaken(): Promise<string[]> {
    const rows = await this.inTransaction(({ run }) =>
      run("SELECT about FROM carillon_limit_buckets WHERE taken <> 0"),
    );
    return rows.map(({ about }) => String(about));
  }

  private async connected<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = await CONNECTORS[this.kind](this.url);
    return work(connection).finally(() => connection.close());
  }

  /** It tries until the database is there. */
  private commit(...statements: string[]): Promise<void> {
    return until(`the database to take ${statements[0]}`, () =>
      this.inTransaction(async ({ run }) => {
        for (const statement of [...statements, "COMMIT"]) await run(statement);
        return true;
      }),
    );
  }
}
