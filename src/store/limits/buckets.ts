/** Queries on `limit_buckets`. A row is changed only in the transaction that starts or ends the attempts that it counts. */
import sql from "sql-template-tag";
import { byKey } from "../dialects/dialect.js";
import type { Session } from "../session.js";
import { selectListOf } from "../table.js";
import { type BucketRow, limitBuckets } from "../tables.js";

export function readBuckets(session: Session, ids: readonly string[]): Promise<BucketRow[]> {
  const { byPrimaryKey } = session.dialect;
  return session.allAmong("id", ids, (among) =>
    byKey(sql`SELECT ${selectListOf(limitBuckets)} FROM {limit_buckets} t ${byPrimaryKey} WHERE id ${among}`),
  );
}

/** Adds each row's `taken` to the stored one, or stores the row. Resolves to the rows, which are then locked. */
export async function addToBuckets(tx: Session, rows: readonly BucketRow[]): Promise<BucketRow[]> {
  // In one order everywhere, so that two nodes wait for each other and do not deadlock.
  const sorted = rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const [, stored] = await Promise.all([
    tx.insert(limitBuckets, sorted, { add: ["taken"] }),
    readBuckets(
      tx,
      sorted.map(({ id }) => id),
    ),
  ]);
  return stored;
}

export function updateBuckets(tx: Session, rows: readonly BucketRow[]): Promise<void> {
  return tx.insert(limitBuckets, rows, { replace: ["taken", "idle_at", "state", "about"] });
}

/** Those that count something now, the fullest first. */
export function readBucketsInUse(session: Session, now: number, limit: number): Promise<BucketRow[]> {
  return session.all(
    sql`SELECT * FROM {limit_buckets} WHERE taken > 0 OR idle_at > ${now} ORDER BY taken DESC, idle_at DESC LIMIT ${limit}`,
  );
}
