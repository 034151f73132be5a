/**
 * Queries on `kept_verdicts`. While a dependent waits for some of its upstream jobs, it keeps how the others ended,
 * because retention may delete their runs before a failed step is retried or a slow one ends.
 */
import sql from "sql-template-tag";
import { runIdPrefix } from "../../model/ids.js";
import { parseStored } from "../../model/json.js";
import type { Signal } from "../changes.js";
import type { Session } from "../session.js";
import { keptVerdicts } from "../tables.js";
import type { Verdict } from "./verdicts.js";

/** For one dependent and instant, by the id of the upstream job. */
export type KeptVerdicts = Record<number, Verdict>;

const idOf = ([dependent, instant]: Signal): string => runIdPrefix(dependent, instant);

export async function readKeptVerdicts(
  session: Session,
  wanted: Signal[],
): Promise<(signal: Signal) => KeptVerdicts | undefined> {
  const rows = await session.allAmong<{ id: string; verdicts: string }>(
    "id",
    [...new Set(wanted.map(idOf))],
    (among) => sql`SELECT id, verdicts FROM {kept_verdicts} WHERE id ${among}`,
  );
  const found = new Map(rows.map(({ id, verdicts }) => [id, parseStored(verdicts) as KeptVerdicts | undefined]));
  return (signal) => found.get(idOf(signal));
}

/** What history says now, unless it has lost what was kept. A success stands, whatever later runs did. */
export function withKept(present: Verdict, kept: Verdict | undefined): Verdict {
  if (!kept || present.state === "succeeded") return present;
  return present.state === "absent" || kept.state === "succeeded" ? kept : present;
}

export function saveKeptVerdicts(tx: Session, list: [Signal, KeptVerdicts][], now: number): Promise<void> {
  const rows = list.map(([signal, kept]) => ({ id: idOf(signal), verdicts: JSON.stringify(kept), kept_at: now }));
  return tx.insert(keptVerdicts, rows, { replace: ["verdicts", "kept_at"] });
}

export function deleteKeptVerdicts(tx: Session, signals: Signal[]): Promise<number> {
  return tx.delete(keptVerdicts, signals.map(idOf));
}
