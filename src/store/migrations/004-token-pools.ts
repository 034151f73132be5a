/** A token's pools, as a JSON list. With none, a token that is limited to groups has the pools that their jobs use. */
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import { addColumns } from "./steps.js";

export const tokens = extend(initial.tokens, { columns: { pools: "text?" } });

/** An older release would ignore the limit. Nor can it read alert destinations, which are encrypted from here on. */
export const breaking = true;

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, tokens, { pools: null });
}
