/** Reads what an earlier owner wrote in the journal about the attempts that this node adopts. */
import type { Result, ResultsMessage } from "../../../link/messages.js";
import { type JournalEntry, readJournal } from "../../../store/runs/journal.js";
import type { Session } from "../../../store/session.js";
import type { JournalRow, OpenRunRow } from "../../../store/tables.js";

/** To be applied as if the executor had just sent it. With no `at`, it dates from now. */
export interface JournalReport {
  executor: string;
  message: ResultsMessage;
  at?: number;
}

type Find = (shard: number, fence: number) => OpenRunRow | undefined;

function runsIn(list: number[] = [], find: Find): OpenRunRow[] {
  return list.flatMap((shard, i) => (i % 2 === 0 && find(shard, list[i + 1]!)) || []);
}

function keepKnown(message: ResultsMessage, find: Find): ResultsMessage[] {
  if (message.type === "results") {
    const results = message.results.filter(({ shard, fence }) => find(shard, fence));
    return results.length > 0 ? [{ ...message, results }] : [];
  }
  const work = message.work.filter((_, i, all) => find(all[i - (i % 4)]!, all[i - (i % 4) + 1]!));
  return work.length > 0 ? [{ ...message, work }] : [];
}

/** The results that had arrived from one executor, and in place of a result for each run that was never released, its return. */
function reportsOf(executor: string, rows: JournalRow[], running: OpenRunRow[]): JournalReport[] {
  const byAttempt = new Map(running.map((row) => [`${row.shard} ${row.fence}`, row]));
  const find: Find = (shard, fence) => byAttempt.get(`${shard} ${fence}`);
  const entries = rows.map(({ body }) => JSON.parse(body) as JournalEntry);
  const released = new Set(entries.flatMap((entry) => runsIn(entry.released, find)));
  const unsent = entries.flatMap((entry) => runsIn(entry.queued, find)).filter((row) => !released.has(row));
  const returned = unsent.map(({ id, shard, fence }): Result => ({
    id,
    shard,
    fence: fence!,
    outcome: "returned",
    ranFor: 0,
  }));
  const reports: JournalReport[] = entries
    .flatMap((entry) => entry.results ?? [])
    .flatMap(([at, whole]) => keepKnown(whole, find).map((message) => ({ executor, message, at })));
  if (returned.length > 0) reports.push({ executor, message: { type: "results", results: returned } });
  return reports;
}

export async function loadJournal(session: Session, started: OpenRunRow[]): Promise<JournalReport[]> {
  const running = new Map<string, OpenRunRow[]>();
  for (const row of started) {
    if (row.state === "running" && row.executor && !running.get(row.executor)?.push(row))
      running.set(row.executor, [row]);
  }
  const rows = await readJournal(session, [...running.keys()]);
  return [...running].flatMap(([executor, runs]) => {
    try {
      const own = rows.filter((row) => row.executor === executor);
      return own.length > 0 ? reportsOf(executor, own, runs) : [];
    } catch {
      // A damaged row may have released any of the runs, so they all stay in doubt.
      return [];
    }
  });
}
