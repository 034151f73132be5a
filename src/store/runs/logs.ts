/**
 * Queries on `run_logs`, which holds each attempt's log as chunks of lines.
 *
 * An executor sends lines again until it hears that they are stored. So a chunk replaces one that starts at the same
 * line, and after a fault two chunks may overlap. Lines are numbered, and reading gives each once.
 */
import sql, { raw, type Sql } from "sql-template-tag";
import { cutMark } from "../../link/log.js";
import type { LogLine, LogReport } from "../../link/messages.js";
import { parseStored } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import { type Session, slices } from "../session.js";
import { type LogChunk, runLogs } from "../tables.js";

/**
 * The `log` column of a run that has chunks; it is null for a run that never logged. In a run that release 0.1.0 stored
 * it is a list of `AttemptLog`.
 */
export const HAS_CHUNKS = "[]";

/** Characters in a chunk, give or take its last line. A chunk is deleted only when all of its lines have been cut. */
const CHUNK_TEXT = 32 * 1024;

export interface StoredAttemptLog {
  attempt: number;
  startedAt: number;
  lines: LogLine[];
}

export function chunksOf(
  attempt: Pick<LogChunk, "run_id" | "attempt" | "started_at">,
  { log = [], logFrom, logCut: [cut_from, cut_to] = [0, 0] }: LogReport,
): LogChunk[] {
  // A log that is sent whole stays one chunk, so that the next one replaces all of it.
  const longest = logFrom === undefined ? Infinity : CHUNK_TEXT;
  const chunks: LogChunk[] = [];
  for (let taken = 0, line = logFrom ?? 0; taken < log.length;) {
    if (line >= cut_from && line < cut_to) line = cut_to;
    const first_line = line;
    const texts: string[] = [];
    let size = 0;
    do {
      texts.push(JSON.stringify(log[taken++]));
      size += texts.at(-1)!.length;
    } while (++line !== cut_from && taken < log.length && size < longest);
    chunks.push({ ...attempt, first_line, end_line: line, cut_from, cut_to, content: `[${texts.join(",")}]` });
  }
  return chunks;
}

/** The chunks with a note for each line that fails a test of its index among all their lines. */
export function replaceLines(chunks: LogChunk[], isKept: (index: number) => boolean, note: string): LogChunk[] {
  let index = -1;
  return chunks.map((chunk) => {
    const lines = parseList<LogLine>(chunk.content).map((line, i): LogLine =>
      isKept(++index) ? line : [line[0], "error", i === 0 || isKept(index - 1) ? note : "[likewise]"],
    );
    // A repeated note serves only to keep the numbers of the lines after it.
    for (let last = index; lines.length > 1 && !isKept(last) && !isKept(last - 1); last--) lines.pop();
    return { ...chunk, content: JSON.stringify(lines) };
  });
}

const deleteFromLogs = (tx: Session): Sql => raw(tx.dialect.deleteFrom(runLogs.name));

function deleteCutLines(tx: Session, chunks: readonly LogChunk[]): Promise<unknown>[] {
  const latest = new Map(chunks.filter((each) => each.cut_to > 0).map((each) => [each.run_id, each]));
  return [...latest.values()].map(({ run_id, attempt, cut_from, cut_to }) =>
    tx.run(sql`${deleteFromLogs(tx)} WHERE run_id = ${run_id} AND attempt = ${attempt}
      AND first_line >= ${cut_from} AND first_line < ${cut_to} AND end_line <= ${cut_to}`),
  );
}

function deleteOldAttempts(tx: Session, chunks: readonly LogChunk[]): Promise<unknown>[] {
  const starts = chunks.filter((each) => each.first_line === 0 && each.attempt > LIMITS.attemptLogsKept);
  return [...new Set(starts.map((each) => each.attempt))].flatMap((attempt) => {
    const ids = starts.filter((each) => each.attempt === attempt).map((each) => each.run_id);
    return Array.from(slices(ids), (some) =>
      tx.run(sql`${deleteFromLogs(tx)} WHERE run_id ${tx.dialect.among("id", some)}
        AND attempt <= ${attempt - LIMITS.attemptLogsKept}`),
    );
  });
}

/** Stores chunks, given oldest first, and deletes those that they put past the limits. */
export function appendToLogs(tx: Session, chunks: readonly LogChunk[]): Promise<unknown> | undefined {
  if (chunks.length === 0) return undefined;
  // PostgreSQL refuses a statement that writes one row twice.
  const latest = new Map(chunks.map((each) => [`${each.run_id} ${each.attempt} ${each.first_line}`, each]));
  return Promise.all([
    tx.insert(runLogs, [...latest.values()], { replace: ["end_line", "cut_from", "cut_to", "started_at", "content"] }),
    ...deleteCutLines(tx, chunks),
    ...deleteOldAttempts(tx, chunks),
  ]);
}

export function deleteLogs(tx: Session, runIds: readonly string[]): Promise<number> {
  return tx.delete(runLogs, runIds);
}

/** Damage to one row must not hide the rest of the log. */
function parseList<T>(text: string | null | undefined): T[] {
  const list = text && parseStored(text);
  return Array.isArray(list) ? (list as T[]) : [];
}

/** Joins one attempt's chunks, given in order. */
function joinChunks(chunks: LogChunk[]): StoredAttemptLog {
  const { cut_from, cut_to } = chunks.reduce((latest, each) => (each.cut_to > latest.cut_to ? each : latest));
  const lines: LogLine[] = [];
  let isMarked = cut_to === 0;
  let next = 0;
  for (const { first_line, end_line, content } of chunks) {
    for (const [i, line] of parseList<LogLine>(content).entries()) {
      const number = first_line + i;
      if (number < next || (number >= cut_from && number < cut_to)) continue;
      if (!isMarked && number >= cut_to) lines.push(cutMark(line[0], cut_to - cut_from));
      isMarked ||= number >= cut_to;
      lines.push(line);
    }
    next = Math.max(next, end_line);
  }
  return { attempt: chunks[0]!.attempt, startedAt: chunks[0]!.started_at, lines };
}

/** The logs of a run's latest attempts, oldest first. */
export async function readRunLog(session: Session, id: string): Promise<StoredAttemptLog[]> {
  const row = await session.one<{ log: string | null }>(
    sql`SELECT log FROM {open_runs} WHERE id = ${id} UNION ALL SELECT log FROM {runs} WHERE id = ${id}`,
  );
  if (!row?.log) return [];
  const chunks = await session.all<LogChunk>(
    sql`SELECT * FROM {run_logs} WHERE run_id = ${id} ORDER BY attempt, first_line`,
  );
  const attempts = new Set(chunks.map((each) => each.attempt));
  const inColumn = parseList<StoredAttemptLog | null>(row.log).filter(
    (each): each is StoredAttemptLog => Array.isArray(each?.lines) && !attempts.has(each.attempt),
  );
  const inChunks = [...attempts].map((attempt) => joinChunks(chunks.filter((each) => each.attempt === attempt)));
  return [...inColumn, ...inChunks].sort((a, b) => a.attempt - b.attempt).slice(-LIMITS.attemptLogsKept);
}
