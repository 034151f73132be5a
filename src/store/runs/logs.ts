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
 * The `log` column of a run that has chunks or steps, which must be deleted with it; it is null for a run that has neither.
 * In a run that release 0.1.0 stored it is a list of `AttemptLog`.
 */
export const HAS_CHUNKS = "[]";

/** Characters in a chunk, give or take its last line and escapes. A chunk is deleted only when all of its lines have been cut. */
const CHUNK_TEXT = 32 * 1024;
/** Roughly the characters that a line has besides its text. */
const LINE_OVERHEAD = 16;

/**
 * An attempt that is put off calls its task again, and each call numbers its lines from 0. So each is stored in a range of
 * its own, this long. The ranges go round before their numbers could lose digits.
 */
const LINES_PER_CALL = 2 ** 32;
const RANGES = 2 ** 20;

/** A stored line's number, as its executor knows it. */
export const lineInCall = (line: number): number => line % LINES_PER_CALL;

const rangeOf = ({ first_line }: LogChunk): number => first_line - lineInCall(first_line);

export interface StoredAttemptLog {
  attempt: number;
  startedAt: number;
  lines: LogLine[];
}

export function chunksOf(
  of: Pick<LogChunk, "run_id" | "attempt" | "started_at">,
  { log = [], logFrom, logCut: [cut_from, cut_to] = [0, 0] }: LogReport,
  earlierCalls = 0,
): LogChunk[] {
  const range = (earlierCalls % RANGES) * LINES_PER_CALL;
  // A log that is sent whole stays one chunk, so that the next one replaces all of it.
  const longest = logFrom === undefined ? Infinity : CHUNK_TEXT;
  const chunks: LogChunk[] = [];
  for (let taken = 0, line = logFrom ?? 0; taken < log.length;) {
    if (line >= cut_from && line < cut_to) line = cut_to;
    const first_line = range + line;
    const from = taken;
    let size = 0;
    do {
      size += LINE_OVERHEAD + log[taken++]![2].length;
    } while (++line !== cut_from && taken < log.length && size < longest);
    const content = JSON.stringify(log.slice(from, taken));
    const { run_id, attempt, started_at } = of;
    chunks.push({ run_id, attempt, started_at, first_line, end_line: range + line, cut_from, cut_to, content });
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

/** Deletes the chunks of this chunk's attempt that lie wholly between two lines. */
function deleteLines(tx: Session, { run_id, attempt }: LogChunk, from: number, to: number): Promise<unknown> {
  return tx.run(sql`${deleteFromLogs(tx)} WHERE run_id = ${run_id} AND attempt = ${attempt}
    AND first_line >= ${from} AND first_line < ${to} AND end_line <= ${to}`);
}

function deleteCutLines(tx: Session, chunks: readonly LogChunk[]): Promise<unknown>[] {
  const latest = new Map(chunks.filter((each) => each.cut_to > 0).map((each) => [each.run_id, each]));
  return [...latest.values()].map((each) =>
    deleteLines(tx, each, rangeOf(each) + each.cut_from, rangeOf(each) + each.cut_to),
  );
}

function deleteOldCalls(tx: Session, chunks: readonly LogChunk[]): Promise<unknown>[] {
  const kept = (LIMITS.callLogsKept - 1) * LINES_PER_CALL;
  const starts = chunks.filter(({ first_line }) => first_line > kept && lineInCall(first_line) === 0);
  return starts.map((each) => deleteLines(tx, each, 0, each.first_line - kept));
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
    ...deleteOldCalls(tx, chunks),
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

/** Joins the chunks of one call of a task, given in order. */
function joinChunks(chunks: LogChunk[]): StoredAttemptLog {
  const { cut_from, cut_to } = chunks.reduce((latest, each) => (each.cut_to > latest.cut_to ? each : latest));
  const lines: LogLine[] = [];
  let isMarked = cut_to === 0;
  let next = 0;
  for (const { first_line, end_line, content } of chunks) {
    for (const [i, line] of parseList<LogLine>(content).entries()) {
      const number = lineInCall(first_line) + i;
      if (number < next || (number >= cut_from && number < cut_to)) continue;
      if (!isMarked && number >= cut_to) lines.push(cutMark(line[0], cut_to - cut_from));
      isMarked ||= number >= cut_to;
      lines.push(line);
    }
    next = Math.max(next, lineInCall(end_line));
  }
  return { attempt: chunks[0]!.attempt, startedAt: chunks[0]!.started_at, lines };
}

/** The logs of a run's latest attempts, oldest first. An attempt that was put off has one for each call of its task. */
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
  const byCall = new Map<string, LogChunk[]>();
  for (const each of chunks) {
    const call = `${each.attempt} ${rangeOf(each)}`;
    if (!byCall.get(call)?.push(each)) byCall.set(call, [each]);
  }
  const logs = [...inColumn, ...[...byCall.values()].map(joinChunks)].sort((a, b) => a.attempt - b.attempt);
  const oldest = [...new Set(logs.map((each) => each.attempt))].at(-LIMITS.attemptLogsKept) ?? 0;
  return logs.filter((each) => each.attempt >= oldest);
}
