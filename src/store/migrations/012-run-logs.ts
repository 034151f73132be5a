/** A run's log was one column, rewritten for each new line. What that column holds stays there, and is still read. */
import type { Session } from "../session.js";
import { table } from "../table.js";
import { createTable } from "./steps.js";

/** An older release would not show these lines, and would leave them behind when it deleted their runs. */
export const breaking = true;

/**
 * Each row holds an attempt's lines from `first_line` up to `end_line`, counted from 0. When it was written, the lines
 * from `cut_from` up to `cut_to` had been cut from the log.
 */
export const runLogs = table({
  name: "run_logs",
  columns: {
    run_id: "id",
    attempt: "int",
    first_line: "bigint",
    end_line: "bigint",
    cut_from: "bigint",
    cut_to: "bigint",
    started_at: "bigint",
    content: "text",
  },
  key: ["run_id", "attempt", "first_line"],
});

export async function apply(tx: Session): Promise<void> {
  await createTable(tx, runLogs);
}
