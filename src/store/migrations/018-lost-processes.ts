/** What is kept of nodes and executors that went away without stopping in good order. */
import type { Session } from "../session.js";
import { extend, table } from "../table.js";
import * as hostsAndLabels from "./013-hosts-and-labels.js";
import { addColumns, addIndexes, createTable } from "./steps.js";

export const breaking = false;

/** `lost_at` is the time of the node's last heartbeat. */
export const lostNodes = table({
  name: "lost_nodes",
  columns: { id: "id", label: "name", lost_at: "bigint" },
  key: ["id"],
});

/** An executor that said goodbye to only some nodes has both times, and is not lost. */
export const executors = extend(hostsAndLabels.executors, {
  columns: { lost_at: "bigint?", stopped_at: "bigint?" },
  indexes: { by_loss: ["lost_at"] },
});

export async function apply(tx: Session): Promise<void> {
  await createTable(tx, lostNodes);
  await addColumns(tx, executors, { lost_at: null, stopped_at: null });
  await addIndexes(tx, executors);
}
