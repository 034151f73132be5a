/** Queries on `limit_overrides`. */
import sql from "sql-template-tag";
import { parseStored } from "../../model/json.js";
import { type LimitOverride, type LimitOverrides, overrideSchema } from "../../model/run-limit.js";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { limitOverrides } from "../tables.js";

/** A damaged one is left out, and so its limit holds as it is declared. */
export async function readOverrides(session: Session): Promise<LimitOverrides> {
  const rows = await session.all<RowOf<typeof limitOverrides>>(
    sql`SELECT name, amounts FROM {limit_overrides} ORDER BY name`,
  );
  const overrides = new Map<string, LimitOverride>();
  for (const { name, amounts } of rows) {
    const { data } = overrideSchema.safeParse(parseStored(amounts));
    if (data) overrides.set(name, data);
  }
  return overrides;
}

export function saveOverride(tx: Session, name: string, override: LimitOverride): Promise<void> {
  return tx.insert(limitOverrides, [{ name, amounts: JSON.stringify(override) }], { replace: ["amounts"] });
}

/** Resolves to whether there was one. */
export async function deleteOverride(tx: Session, name: string): Promise<boolean> {
  return (await tx.delete(limitOverrides, [name])) > 0;
}
