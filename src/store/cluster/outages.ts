import sql from "sql-template-tag";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { uptimes } from "../tables.js";

/** The start of an outage that began with a crash is known to within this. */
export const UPTIME_WRITTEN_EVERY = 5000;

/** `standby`: nodes ran, but none was active. `cut-off`: a node outlived it, frozen or without its store. */
export const OUTAGE_KINDS = ["down", "standby", "cut-off"] as const;

export interface Outage {
  kind: (typeof OUTAGE_KINDS)[number];
  /** Null if no node had ever been active, or that is too long ago. */
  from: number | null;
  /** Null if it has not ended. */
  until: number | null;
}

/** The stretch around `time` in which no node could fire, if there is one. */
export async function findOutage(session: Session, time: number, now: number): Promise<Outage | undefined> {
  const bounds = await session.one<Record<"last_up" | "next_up", number | null>>(sql`SELECT
    (SELECT MAX(until_at) FROM {uptimes} WHERE active = 1 AND from_at <= ${time}) AS last_up,
    (SELECT MIN(from_at) FROM {uptimes} WHERE active = 1 AND from_at > ${time}) AS next_up`);
  const { last_up: from, next_up: until } = bounds!;
  if (from !== null && from >= time) return undefined;
  // A span that is still growing is always a little behind in the store.
  if (from !== null && until === null && now - from < 2 * UPTIME_WRITTEN_EVERY) return undefined;

  const around = await session.all<{ node: string; active: number; from_at: number; until_at: number }>(
    sql`SELECT * FROM {uptimes} WHERE until_at >= ${from ?? time} AND from_at <= ${until ?? now}`,
  );
  const idle = around.some(
    (span) => !span.active && span.from_at <= time && time <= span.until_at + UPTIME_WRITTEN_EVERY,
  );
  const before = new Set(around.filter((span) => span.until_at < time).map((span) => span.node));
  const outlived = around.some((span) => span.from_at > time && before.has(span.node));
  return { kind: idle ? "standby" : outlived ? "cut-off" : "down", from, until };
}

/** When some node was last able to fire. */
export async function lastActive(session: Session): Promise<number | null> {
  const row = await session.one<{ last_up: number | null }>(
    sql`SELECT MAX(until_at) AS last_up FROM {uptimes} WHERE active = 1`,
  );
  return row!.last_up;
}

/** A stretch of time in which a node was in touch with the store. */
export type UptimeSpan = RowOf<typeof uptimes>;

export function saveUptimes(session: Session, spans: UptimeSpan[]): Promise<void> {
  return session.insert(uptimes, spans, { greatest: ["until_at"] });
}
