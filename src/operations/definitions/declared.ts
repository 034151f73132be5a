/** What a job's row remembers of the code that declares it beside a task. No I/O. */
import { parseStored } from "../../model/json.js";
import type { JobRow } from "../../store/tables.js";

/** The declaration that was last applied. It is not applied again, which is what keeps an operator's deletion. */
export interface Declared {
  pool: string;
  /** Null once the task has stopped declaring the job. Undefined if 0.1.0 applied it, whose hashes mean nothing now. */
  hash: string | null | undefined;
}

const SOURCE_PREFIX = "tasks:";

export const sourceOfPool = (pool: string): string => SOURCE_PREFIX + pool;

export function declaredOf(row: JobRow | undefined): Declared | undefined {
  const sourcePool = row?.source?.startsWith(SOURCE_PREFIX) ? row.source.slice(SOURCE_PREFIX.length) : undefined;
  if (!row || (row.declared ?? sourcePool) === undefined) return undefined;
  const stored = parseStored(row.declared) as Partial<Declared> | undefined;
  return { pool: sourcePool ?? stored?.pool ?? row.pool, hash: stored?.hash };
}

/** Whether the job is as code left it, and has not been taken over by a hand or a file. */
export const followsCode = (row: JobRow): boolean => row.source?.startsWith(SOURCE_PREFIX) ?? false;
