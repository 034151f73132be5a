/** Facts that an owner kept only in memory, or not at all, and that its successor needs. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import { addColumns } from "./steps.js";

/** An older release would go back to lower fences. */
export const breaking = true;

/** Instants up to `excused_through` have only waited for room, so they are not misfires however late they are. */
export const triggers = extend(initial.triggers, { columns: { excused_through: "bigint?" } });

/** No attempt in the shard has had a fence above `fence_limit`. */
export const shards = extend(initial.shards, { columns: { fence_limit: "bigint" } });

/** `fence` is the highest of the attempts that have saved a state. */
export const jobStates = extend(initial.jobStates, { columns: { fence: "bigint?" } });

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, triggers, { excused_through: null });
  await addColumns(tx, jobStates, { fence: null });
  await addColumns(tx, shards, { fence_limit: 0 });
  // Until now a fence was the shard's epoch times 2^32, plus a count.
  await tx.run(sql`UPDATE {shards} SET fence_limit = (epoch + 1) * 4294967296 WHERE fence_limit = 0`);
}
