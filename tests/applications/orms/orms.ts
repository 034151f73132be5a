/** Each ORM as an application would use it, with settings that change the names or the types in its results. */
import { PrismaMariaDb } from "@prisma/adapter-mariadb";
import { PrismaPg } from "@prisma/adapter-pg";
import type { Transaction } from "carillon";
import { fromDrizzle, fromKnex, fromKysely, fromPostgresJs, fromPrisma, fromTypeOrm } from "carillon/transactions";
import * as mysqlCore from "drizzle-orm/mysql-core";
import { drizzle as drizzleOnMysql } from "drizzle-orm/mysql2";
import { drizzle as drizzleOnPg } from "drizzle-orm/node-postgres";
import * as pgCore from "drizzle-orm/pg-core";
import { drizzle as drizzleOnPostgresJs } from "drizzle-orm/postgres-js";
import knex from "knex";
import { CamelCasePlugin, Kysely, MysqlDialect, ParseJSONResultsPlugin, PostgresDialect } from "kysely";
import mysql from "mysql2";
import pg from "pg";
import postgres from "postgres";
import { DataSource, EntitySchema } from "typeorm";
import { PrismaClient as PrismaForMysql } from "./generated/mysql/client.js";
import { PrismaClient as PrismaForPostgres } from "./generated/postgresql/client.js";

/** `adapt` makes a new adapter each time, and `addOrder` writes to the application's own table. */
type Work = (adapt: () => Transaction, addOrder: (id: number) => PromiseLike<unknown>) => Promise<void>;

export interface Orm {
  transact(work: Work): Promise<unknown>;
  /** The ORM's main object, which is in no transaction, in the adapter. */
  outside(): Transaction;
  close(): Promise<void>;
}

const isPostgres = (url: string): boolean => url.startsWith("postgres");
const pgOrders = pgCore.pgTable("orders", { id: pgCore.integer() });
const mysqlOrders = mysqlCore.mysqlTable("orders", { id: mysqlCore.int() });

function drizzleOnPostgres<Result extends pgCore.PgQueryResultHKT>(
  db: pgCore.PgDatabase<Result> & { $client: { end(): Promise<void> } },
): Orm {
  return {
    transact: (work) =>
      db.transaction((tx) =>
        work(
          () => fromDrizzle(tx),
          (id) => tx.insert(pgOrders).values({ id }),
        ),
      ),
    // @ts-expect-error It is not a transaction.
    outside: () => fromDrizzle(db),
    close: () => db.$client.end(),
  };
}

export const ORMS: Record<string, (url: string, kind: string) => Orm | Promise<Orm>> = {
  Prisma(url, kind) {
    const { hostname: host, port, username: user, password, pathname } = new URL(url);
    const options = {
      host,
      port: Number(port),
      user,
      password,
      database: pathname.slice(1),
      allowPublicKeyRetrieval: true,
    };
    const prisma = isPostgres(url)
      ? new PrismaForPostgres({ adapter: new PrismaPg({ connectionString: url }) })
      : (new PrismaForMysql({
          adapter: new PrismaMariaDb(options, { useTextProtocol: kind === "mysql" }),
        }) as unknown as PrismaForPostgres);
    return {
      transact: (work) =>
        prisma.$transaction(
          (tx) =>
            work(
              () => fromPrisma(tx),
              (id) => tx.orders.create({ data: { id } }),
            ),
          { maxWait: 60_000, timeout: 60_000 },
        ),
      // @ts-expect-error It is not a transaction.
      outside: () => fromPrisma(prisma),
      close: () => prisma.$disconnect(),
    };
  },

  Drizzle(url) {
    if (!isPostgres(url)) {
      const pool = mysql.createPool(url).promise();
      const db = drizzleOnMysql(pool);
      return {
        transact: (work) =>
          db.transaction((tx) =>
            work(
              () => fromDrizzle(tx),
              (id) => tx.insert(mysqlOrders).values({ id }),
            ),
          ),
        // @ts-expect-error It is not a transaction.
        outside: () => fromDrizzle(db),
        close: () => pool.end(),
      };
    }
    return drizzleOnPostgres(drizzleOnPg(url));
  },

  "Drizzle on postgres.js": (url) => drizzleOnPostgres(drizzleOnPostgresJs(url)),

  Kysely(url) {
    const db = new Kysely<{ orders: { id: number } }>({
      dialect: isPostgres(url)
        ? new PostgresDialect({ pool: new pg.Pool({ connectionString: url }) })
        : new MysqlDialect({ pool: mysql.createPool(url) as never }),
      plugins: [new CamelCasePlugin(), new ParseJSONResultsPlugin()],
    });
    return {
      transact: (work) =>
        db.transaction().execute((trx) =>
          work(
            () => fromKysely(trx),
            (id) => trx.insertInto("orders").values({ id }).execute(),
          ),
        ),
      // @ts-expect-error It is not a transaction.
      outside: () => fromKysely(db),
      close: () => db.destroy(),
    };
  },

  Knex(url) {
    const db = knex({ client: isPostgres(url) ? "pg" : "mysql2", connection: url });
    return {
      transact: (work) =>
        db.transaction((trx) =>
          work(
            () => fromKnex(trx),
            (id) => trx("orders").insert({ id }),
          ),
        ),
      // @ts-expect-error It is not a transaction.
      outside: () => fromKnex(db),
      close: () => db.destroy(),
    };
  },

  async TypeORM(url) {
    const orders = new EntitySchema<{ id: number }>({
      name: "orders",
      columns: { id: { type: "int", primary: true } },
    });
    const source = new DataSource(
      isPostgres(url) ? { type: "postgres", url, entities: [orders] } : { type: "mysql", url, entities: [orders] },
    );
    await source.initialize();
    return {
      transact: (work) =>
        source.transaction((manager) =>
          work(
            () => fromTypeOrm(manager),
            (id) => manager.insert(orders, { id }),
          ),
        ),
      // @ts-expect-error It is not a transaction.
      outside: () => fromTypeOrm(source),
      close: () => source.destroy(),
    };
  },

  "postgres.js"(url) {
    const sql = postgres(url, { transform: postgres.camel });
    return {
      transact: (work) =>
        sql.begin((tx) =>
          work(
            () => fromPostgresJs(tx),
            (id) => tx`INSERT INTO orders VALUES (${id})`,
          ),
        ),
      // @ts-expect-error It is not a transaction.
      outside: () => fromPostgresJs(sql),
      close: () => sql.end(),
    };
  },
};
