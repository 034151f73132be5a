// The ways in which an application schedules work, written once for Carillon and its peer.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const BATCH = 5000;
/** Milliseconds between a call in a transaction and the commit. */
const OTHER_WORK = 2;

/** A run's data. It is due when its call is made, by the clock of probe.js. */
const dataOf = (schedule) => ({ schedule, due: performance.timeOrigin + performance.now() });

/**
 * Makes a command that calls `call` for `count` numbers from `first`, one after another. With `gap`, it rests for about
 * that many milliseconds before each. The rests are random, so that the calls keep no step with anyone's polling.
 */
export const inTurn = (call) => async (first, count, gap) => {
  for (let schedule = first; schedule < first + count; schedule++) {
    if (gap) await sleep(gap * (0.2 + 1.6 * Math.random()));
    await call(schedule);
  }
};

/** The commands of `Call` in harness/applications.ts that both sides have. */
export function callers({ one, many, inTransaction }) {
  const pool = new pg.Pool({ connectionString: process.env.BENCH_STORE, max: 1 });
  return {
    single: inTurn((schedule) => one(dataOf(schedule))),
    transaction: inTurn(async (schedule) => {
      const connection = await pool.connect();
      await connection.query("BEGIN");
      await inTransaction(dataOf(schedule), connection);
      await sleep(OTHER_WORK);
      await connection.query("COMMIT");
      connection.release();
    }),
    async batches(first, count) {
      for (let from = first; from < first + count; from += BATCH) {
        await many(Array.from({ length: Math.min(BATCH, first + count - from) }, (_, i) => dataOf(from + i)));
      }
    },
  };
}
