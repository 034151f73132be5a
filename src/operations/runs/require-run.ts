/** What the operations on one run share. */
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { isRunId } from "../../model/ids.js";
import { findLatestRun } from "../../store/runs/by-id.js";
import type { RunRow } from "../../store/runs/record.js";
import type { Session } from "../../store/session.js";
import { mayTouch } from "../calls/access.js";
import type { Actor } from "../calls/operation.js";

export const oneRun = {
  input: z.strictObject({ id: z.string().max(200) }),
  scope: "handler",
  args: (run: string | { id: string }) => ({ id: typeof run === "string" ? run : run?.id }),
} as const;

export async function requireRun(session: Session, actor: Actor, id: string): Promise<RunRow> {
  const row = isRunId(id) ? await findLatestRun(session, id) : undefined;
  if (row && mayTouch(actor, row.job_group)) return row;
  throw new CarillonError("not-found", `there is no run ${JSON.stringify(id)}`);
}
