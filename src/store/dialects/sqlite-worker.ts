/** SQLite's calls block, on the disk and on other processes' locks, so each connection lives on a thread of its own. */
import { parentPort, workerData } from "node:worker_threads";
import { DatabaseSync } from "@photostructure/sqlite";
import type { AnyRow, Reply } from "./dialect.js";

export type WorkerRequest = { text: string; values: unknown[] } | "close";
export type WorkerReply = Reply | { error: string };

const BUSY_TIMEOUT = 30_000;
const STATEMENTS_KEPT = 500;

const database = new DatabaseSync(workerData as string, { timeout: BUSY_TIMEOUT });
const statements = new Map<string, ReturnType<typeof database.prepare>>();

// Switching to WAL ignores the busy timeout, so two processes that start together must take turns.
for (let tries = 1; ; tries++) {
  try {
    database.exec("PRAGMA journal_mode = WAL");
    break;
  } catch (error) {
    if (tries === 200 || !String(error).includes("locked")) throw error;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 20);
  }
}
database.exec("PRAGMA synchronous = FULL; PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 10000");

function run(text: string, values: unknown[]): Reply {
  let statement = statements.get(text);
  if (!statement) {
    if (statements.size === STATEMENTS_KEPT) statements.clear();
    statements.set(text, (statement = database.prepare(text)));
  }
  if (/^\s*(SELECT|WITH)/.test(text)) return { rows: statement.all(...values) as AnyRow[], count: 0 };
  return { rows: [], count: Number(statement.run(...values).changes) };
}

// Some errors end a transaction, and statements already on their way would then commit one by one.
let failed = false;

parentPort!.on("message", (request: WorkerRequest) => {
  if (request === "close") {
    database.close();
    parentPort!.close();
    return;
  }
  const inTransaction = failed || database.isTransaction || request.text.startsWith("BEGIN");
  try {
    if (failed && request.text !== "ROLLBACK") throw new Error("an earlier statement of this transaction failed");
    failed = false;
    parentPort!.postMessage(run(request.text, request.values));
  } catch (error) {
    failed = inTransaction && request.text !== "ROLLBACK";
    parentPort!.postMessage({ error: (error as Error).message });
  }
});
