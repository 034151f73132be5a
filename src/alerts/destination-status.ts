/** Whether a destination works. That is kept on its own row, so no number of other messages can hide it. */
import { z } from "zod";
import { isoTime, timeSchema } from "../model/run.js";
import { saveDestinationAttempt } from "../store/alerts/destinations.js";
import type { Session } from "../store/session.js";
import type { DestinationRow } from "../store/tables.js";
import { readStored } from "./notes.js";
import { ATTEMPT_TIMEOUT, type SendFailure } from "./send.js";

export const destinationStatusSchema = z.object({
  state: z
    .enum(["untried", "working", "failing", "withheld"])
    .describe(
      "By the latest message, test or heartbeat. `withheld` is a heartbeat that is overdue, and not being sent",
    ),
  triedAt: timeSchema.nullable(),
  failingSince: timeSchema.nullable(),
  error: z.string().nullable().describe("Why the latest attempt failed"),
});

/** A beat may wait for the one before it to time out. */
const WITHHELD_AFTER = 2 * ATTEMPT_TIMEOUT;

export function statusOf(
  row: Omit<DestinationRow, "definition">,
  now: number,
): z.output<typeof destinationStatusSchema> {
  const isWithheld = row.due_at !== null && now - row.due_at > WITHHELD_AFTER;
  return {
    state: isWithheld ? "withheld" : row.error !== null ? "failing" : row.tried_at === null ? "untried" : "working",
    triedAt: isoTime(row.tried_at),
    failingSince: isoTime(row.failing_since),
    error: readStored<string | null>(row.error ?? "null") ?? null,
  };
}

/** `at` is when the attempt began. */
export function recordStatus(session: Session, name: string, at: number, failure?: SendFailure): Promise<void> {
  return saveDestinationAttempt(session, name, at, failure ? JSON.stringify(failure.reason) : null);
}
