/** What the operations on one run share. */
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { isRunId } from "../../model/ids.js";
import type { Database } from "../../store/database.js";
import { findLatestRun, readRuns } from "../../store/runs/by-id.js";
import type { RunRow } from "../../store/runs/record.js";
import type { Session } from "../../store/session.js";
import { mayTouch } from "../calls/access.js";
import { gathered } from "../calls/gather.js";
import type { Actor } from "../calls/operation.js";

export const oneRun = {
  input: z.strictObject({ id: z.string().max(200) }),
  scope: "handler",
  args: (run: string | { id: string }) => ({ id: typeof run === "string" ? run : run?.id }),
} as const;

function requireVisible(row: RunRow | undefined, actor: Actor, id: string): RunRow {
  if (row && mayTouch(actor, row.job_group)) return row;
  throw new CarillonError("not-found", `there is no run ${JSON.stringify(id)}`);
}

export async function requireRun(session: Session, actor: Actor, id: string): Promise<RunRow> {
  return requireVisible(isRunId(id) ? await findLatestRun(session, id) : undefined, actor, id);
}

const readTogether = gathered(500, async (calls: { db: Database; id: string }[]) => {
  const ids = calls.map(({ id }) => id);
  const rows = new Map((await readRuns(calls[0]!.db, ids)).map((row) => [row.id, row]));
  return ids.map((id) => rows.get(id));
});

/** Like `requireRun`, for calls that may come in their thousands. With a read for each, they would use up the connections. */
export async function requireRunAmongMany(db: Database, actor: Actor, id: string): Promise<RunRow> {
  return requireVisible(isRunId(id) ? await readTogether(db, "", { db, id }) : undefined, actor, id);
}
