/** How jobs' runs for given instants have ended, which is what a `dependsOn` trigger goes by. */
import sql, { raw, type Sql } from "sql-template-tag";
import { fireOfRun, runIdPrefix, runIdRange } from "../../model/ids.js";
import type { Json } from "../../model/json.js";
import { isFailure } from "../../model/run.js";
import type { Trigger } from "../../model/trigger.js";
import { parseDetail } from "./record.js";
import { type Session, slices } from "../session.js";

export const VERDICTS = ["absent", "unfinished", "succeeded", "failed", "dropped"] as const;

export interface Verdict {
  /** `dropped`: cancelled, skipped or misfired. */
  state: (typeof VERDICTS)[number];
  /** For a broadcast, a list of its parts' results. Null unless it succeeded. */
  result: Json;
  /** The result was too large or was not JSON, so it is not given. */
  resultCut?: true;
  finishedAt: number;
  /** The backfill that the run came from. */
  backfill?: string | undefined;
}

interface Outcome {
  low: string;
  id: string;
  state: string;
  detail: string | null;
  finished_at: number | null;
}

const ABSENT: Verdict = { state: "absent", result: null, finishedAt: 0 };

function groupBy(rows: Outcome[], keyOf: (row: Outcome) => string): Map<string, Outcome[]> {
  const groups = new Map<string, Outcome[]>();
  for (const row of rows) if (!groups.get(keyOf(row))?.push(row)) groups.set(keyOf(row), [row]);
  return groups;
}

/** An instant has succeeded if any of its runs has, in all its parts, however the others ended. */
function verdictOf(rows: Outcome[]): Verdict {
  const fires = [...groupBy(rows, (row) => fireOfRun(row.id)).values()];
  const good = fires.filter((parts) => parts.every((row) => row.state === "succeeded"));
  if (good.length === 0 && rows.some((row) => row.finished_at === null)) return { ...ABSENT, state: "unfinished" };

  const last = (good.length > 0 ? good.flat() : rows).reduce((a, b) => (b.finished_at! > a.finished_at! ? b : a));
  const ended = { finishedAt: last.finished_at!, backfill: parseDetail(last.detail).backfill };
  const parts = good.find((each) => each.includes(last));
  if (!parts) return { ...ended, state: rows.some((row) => isFailure(row.state)) ? "failed" : "dropped", result: null };
  const details = parts.map((row) => parseDetail(row.detail));
  if (details.some((detail) => detail.resultCut))
    return { ...ended, state: "succeeded", result: null, resultCut: true };
  // By index, so that a part which retention has deleted does not move the others.
  const results = Array.from({ length: details[0]!.part?.total ?? 1 }, (): Json => null);
  for (const { part, result = null } of details) results[part?.index ?? 0] = result;
  return { ...ended, state: "succeeded", result: details[0]!.part ? results : results[0]! };
}

export type Verdicts = (jobId: number, instant: number) => Verdict;

/** One statement reads both tables, so a run that moves between them is seen exactly once. */
export async function readVerdicts(session: Session, wanted: [jobId: number, instant: number][]): Promise<Verdicts> {
  const { dialect } = session;
  const found = new Map<string, Verdict>();
  for (const some of slices([...new Map(wanted.map(([jobId, instant]) => runIdRange(jobId, instant, instant)))])) {
    const ranges = dialect.rows(
      [
        ["low", "id"],
        ["high", "id"],
      ],
      some.map(([low, high]) => ({ low, high })),
    );
    const within = (table: string, finished: string): Sql =>
      sql`SELECT r.low, t.id, t.state, t.detail, ${raw(finished)} AS finished_at
        FROM (SELECT * FROM ${ranges}) r CROSS JOIN ${raw(table)} t ${dialect.byPrimaryKey} WHERE t.id > r.low AND t.id < r.high`;
    const rows = await session.all<Outcome>(
      sql`${within("{runs}", "t.finished_at")} UNION ALL ${within("{open_runs}", "NULL + 0")}`,
    );
    for (const [low, own] of groupBy(rows, (row) => row.low)) found.set(low, verdictOf(own));
  }
  return (jobId, instant) => found.get(runIdPrefix(jobId, instant)) ?? ABSENT;
}

/** `failure` does not wait for a job that has no run, since the failure may be the very reason that it has none. */
export function conditionHolds({ on = "success" }: Trigger, verdicts: Verdict[]): boolean {
  const some = (state: Verdict["state"]): boolean => verdicts.some((verdict) => verdict.state === state);
  if (on === "success") return verdicts.every((verdict) => verdict.state === "succeeded");
  return !some("unfinished") && (on === "any" ? !some("absent") : some("failed"));
}
