import sql from "sql-template-tag";
import type { Database } from "../database.js";
import type { Session } from "../session.js";

const BLOCK = 100;

/** Resolves to the first of `count` unused numbers. The counter stays locked until the transaction ends. */
export async function takeJobNumbers(tx: Session, count: number): Promise<number> {
  await tx.run(sql`UPDATE {settings} SET amount = amount + ${count} WHERE name = 'next-job'`);
  return (await tx.one<{ amount: number }>(sql`SELECT amount FROM {settings} WHERE name = 'next-job'`))!.amount - count;
}

/** Job numbers come in blocks, taken in a transaction of their own, so that puts do not queue on the counter. */
export function jobNumbers(db: Database): (count: number) => Promise<number> {
  let next = 0;
  let end = 0;
  return async (count) => {
    if (next + count > end) {
      const size = Math.max(count, BLOCK);
      end = (await db.transaction((tx) => takeJobNumbers(tx, size))) + size;
      next = end - size;
    }
    next += count;
    return next - count;
  };
}
