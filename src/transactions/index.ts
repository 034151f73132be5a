/**
 * Adapters that let an ORM's transaction be given as `transaction`. Each describes its ORM's object by the few members
 * that it needs, among them one that only a transaction has. So nothing of any ORM is imported, not even a type.
 */
import { messageOf } from "../model/errors.js";
import { invalidTransaction, type TransactionAdapter } from "../model/transaction.js";

export type { Transaction, TransactionAdapter } from "../model/transaction.js";

interface Result {
  rows: readonly object[];
  count: number;
}

/** For JavaScript, where no compiler says that an object was given to another ORM's adapter. */
function requireMethod<Given>(given: Given, method: keyof Given, adapter: string, maker: string): void {
  if (typeof given?.[method] !== "function")
    throw invalidTransaction(`${adapter} takes what ${maker} passes to its callback`);
}

function adapt(transaction: object, run: (sql: string) => Promise<Result>): TransactionAdapter {
  return {
    adapts: transaction,
    select: async (sql) => (await run(sql)).rows,
    execute: async (sql) => (await run(sql)).count,
  };
}

type PgResult = { rows: object[]; rowCount: number | null };
type PostgresJsResult = readonly object[] & { count: number | null };
type Mysql2Result = [rowsOrHeader: object[] & { affectedRows?: number }, fields: unknown];

/** Drizzle and Knex pass on what their driver gave. */
function fromDriver(given: unknown): Result {
  const result = given as PgResult | PostgresJsResult | Mysql2Result;
  if ("rowCount" in result) return { rows: result.rows, count: result.rowCount ?? 0 };
  if ("count" in result) return { rows: result, count: result.count ?? 0 };
  if (Array.isArray(result)) return { rows: result[0], count: result[0].affectedRows ?? 0 };
  throw invalidTransaction("its ORM must use one of the drivers pg, postgres and mysql2");
}

export interface PrismaTransaction {
  $queryRawUnsafe(sql: string): PromiseLike<unknown>;
  $executeRawUnsafe(sql: string): PromiseLike<number>;
  /** The client itself has this. */
  $connect?: never;
}

/** Takes what `prisma.$transaction` passes to its callback. */
export function fromPrisma(tx: PrismaTransaction): TransactionAdapter {
  requireMethod(tx, "$queryRawUnsafe", "fromPrisma", "prisma.$transaction");
  return {
    adapts: tx,
    select: (sql) => tx.$queryRawUnsafe(sql) as PromiseLike<object[]>,
    execute: (sql) =>
      tx.$executeRawUnsafe(sql).then(undefined, (error: unknown) => {
        if (!messageOf(error).includes("Code: `1295`")) throw error;
        throw invalidTransaction(
          "MySQL cannot prepare a savepoint; give PrismaMariaDb the option { useTextProtocol: true }",
        );
      }),
  };
}

export interface DrizzleTransaction {
  execute(sql: string): PromiseLike<unknown>;
  rollback: unknown;
}

/** Takes what `db.transaction` passes to its callback. */
export function fromDrizzle(tx: DrizzleTransaction): TransactionAdapter {
  requireMethod(tx, "execute", "fromDrizzle", "db.transaction");
  return adapt(tx, async (sql) => fromDriver(await tx.execute(sql)));
}

export interface KyselyTransaction {
  readonly isTransaction: true;
  withoutPlugins(): { executeQuery(query: never): Promise<{ rows: unknown[]; numAffectedRows?: bigint | undefined }> };
}

/** Takes what `db.transaction().execute` passes to its callback, or what `db.startTransaction().execute` resolves to. */
export function fromKysely(trx: KyselyTransaction): TransactionAdapter {
  requireMethod(trx, "withoutPlugins", "fromKysely", "db.transaction().execute");
  return adapt(trx, async (sql) => {
    // What `CompiledQuery.raw` makes. Plugins could rewrite the results, as by parsing text that holds JSON.
    const query = { kind: "RawNode", sqlFragments: [sql], parameters: [] };
    const compiled = { sql, parameters: [], query, queryId: { queryId: "carillon" } };
    const { rows, numAffectedRows = 0 } = await trx.withoutPlugins().executeQuery(compiled as never);
    return { rows: rows as object[], count: Number(numAffectedRows) };
  });
}

export interface KnexTransaction {
  raw(sql: string): PromiseLike<unknown>;
  isCompleted: unknown;
}

/** Takes what `knex.transaction` passes to its callback, or resolves to. */
export function fromKnex(trx: KnexTransaction): TransactionAdapter {
  requireMethod(trx, "raw", "fromKnex", "knex.transaction");
  return adapt(trx, async (sql) => fromDriver(await trx.raw(sql)));
}

export interface TypeOrmManager {
  readonly queryRunner?:
    | { query(sql: string, parameters: undefined, structured: true): Promise<{ records: object[]; affected?: number }> }
    | undefined;
}

/** Takes the manager that `dataSource.transaction` passes to its callback, or a query runner's `manager`. */
export function fromTypeOrm(manager: TypeOrmManager): TransactionAdapter {
  const queryRunner = manager?.queryRunner;
  if (!queryRunner) {
    throw invalidTransaction(
      "fromTypeOrm takes what dataSource.transaction passes to its callback, or a query runner's manager",
    );
  }
  return adapt(queryRunner, async (sql) => {
    const { records, affected = 0 } = await queryRunner.query(sql, undefined, true);
    return { rows: records, count: affected };
  });
}

export interface PostgresJsTransaction {
  unsafe(sql: string): PromiseLike<unknown>;
  savepoint: unknown;
}

/** Takes what `sql.begin` passes to its callback. */
export function fromPostgresJs(tx: PostgresJsTransaction): TransactionAdapter {
  requireMethod(tx, "unsafe", "fromPostgresJs", "sql.begin");
  return adapt(tx, async (sql) => fromDriver(await tx.unsafe(sql)));
}
