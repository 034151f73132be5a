/** What a node knows of its running attempts beyond their rows. See `store/runs/journal.ts`. */
import type { Session } from "../session.js";
import { table } from "../table.js";
import { createTable } from "./steps.js";

/** An older release would send a queued run and leave no word of it, so a newer one could start that run again. */
export const breaking = true;

export const journal = table({
  name: "journal",
  columns: { id: "id", executor: "id", written_at: "bigint", body: "text" },
  key: ["id"],
  churn: "turnover",
});

export async function apply(tx: Session): Promise<void> {
  await createTable(tx, journal);
  // Compressing a body would cost more than writing it, and it lasts only for seconds.
  if (tx.dialect.stopCompressing) await tx.run(tx.dialect.stopCompressing(journal.name, "body"));
}
