/** Pending runs are found lane by lane, so that an owner need read only the front of a long queue. See `model/lane.ts`. */
import sql from "sql-template-tag";
import { parseStored } from "../../model/json.js";
import { type LaneFacts, laneOf, precedenceOf } from "../../model/lane.js";
import type { Session } from "../session.js";
import { extend, type RowOf } from "../table.js";
import { addColumns, addIndexes } from "./steps.js";
import * as initial from "./001-initial.js";

/** An older release would store runs with no lane, which nothing would find. */
export const breaking = true;

const PAGE = 200;

/** `lane` is null once a run has started. `size` is the length of `detail`. */
export const openRuns = extend(initial.openRuns, {
  columns: { lane: "id?", precedence: "int", size: "int" },
  indexes: { by_lane: ["lane", "wake_at", "precedence", "id"] },
});

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, openRuns, { lane: null, precedence: 0, size: 0 });
  for (let after: string | undefined = ""; after !== undefined;) {
    const rows: RowOf<typeof openRuns>[] = await tx.all(
      sql`SELECT * FROM {open_runs} WHERE id > ${after} ORDER BY id LIMIT ${PAGE}`,
    );
    for (const row of rows) {
      // A damaged run must not stop the upgrade. Its owner fails it.
      const { backfill, priority } = Object(parseStored(row.detail)) as LaneFacts;
      const detail = { backfill, priority: Number.isInteger(priority) ? priority : undefined };
      row.lane = row.wake_at > 0 ? laneOf(row, detail) : null;
      row.precedence = precedenceOf(detail);
      row.size = row.detail?.length ?? 0;
    }
    await tx.update(openRuns, rows, { set: ["lane", "precedence", "size"] });
    after = rows[PAGE - 1]?.id;
  }
  await addIndexes(tx, openRuns);
}
