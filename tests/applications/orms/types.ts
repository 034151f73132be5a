/** Compiled and never run: what may be given as `transaction`, and what may not. */
import { connect } from "carillon";
import type { Knex } from "knex";
import type { Transaction as KyselyTransaction } from "kysely";
import type mysqlCallbacks from "mysql2";
import type mysql from "mysql2/promise";
import type pg from "pg";
import type postgres from "postgres";
import type { EntityManager } from "typeorm";
import type { Prisma } from "./generated/postgresql/client.js";

declare function a<T>(): T;
const client = connect({ store: "postgres://localhost/app" });

type Right = pg.Client | pg.PoolClient | mysql.Connection | mysql.PoolConnection | mysqlCallbacks.Connection;
await client.runs.schedule("send", { transaction: a<Right>() });
await client.runs.schedule("send", [{}], { transaction: a<Right>() });
await client.runs.cancel("id", { transaction: a<Right>() });
await client.runs.cancelByKey("key", { transaction: a<Right>() });
await client.jobs.put({ name: "job" }, { transaction: a<Right>() });
await client.jobs.delete("job", { transaction: a<Right>() });

// @ts-expect-error A pool is in no transaction.
await client.runs.schedule("send", { transaction: a<pg.Pool>() });
// @ts-expect-error A pool is in no transaction.
await client.runs.schedule("send", { transaction: a<mysql.Pool>() });
// @ts-expect-error It needs its adapter.
await client.runs.schedule("send", { transaction: a<Prisma.TransactionClient>() });
// @ts-expect-error It needs its adapter.
await client.runs.schedule("send", { transaction: a<KyselyTransaction<object>>() });
// @ts-expect-error It needs its adapter.
await client.runs.schedule("send", { transaction: a<Knex.Transaction>() });
// @ts-expect-error It needs its adapter.
await client.runs.schedule("send", { transaction: a<EntityManager>() });
// @ts-expect-error It needs its adapter.
await client.runs.schedule("send", { transaction: a<postgres.TransactionSql>() });
// @ts-expect-error This method takes none.
await client.jobs.pause("job", { transaction: a<Right>() });
