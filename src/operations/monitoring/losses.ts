import { z } from "zod";
import { isoTime, timeSchema } from "../../model/run.js";
import { readLossesSince } from "../../store/cluster/losses.js";
import { readNodes } from "../../store/cluster/nodes.js";
import { MINUTE } from "../../time/civil.js";
import { operation } from "../calls/operation.js";
import { listExecutors } from "./executors.js";

const LISTED = 100;

const lossesInput = z.strictObject({
  minutes: z.int().min(1).max(44_640).default(1440).describe("How far to look back"),
});

export const listLosses = operation({
  summary: `List the nodes and executors that went away without stopping in good order, and have not come back: the latest ${LISTED}.`,
  role: "viewer",
  route: "GET /cluster/losses",
  input: lossesInput,
  output: z.array(
    z.object({
      kind: z.enum(["node", "executor"]),
      id: z.string(),
      label: z.string(),
      pool: z.string().nullable().describe("Null for a node"),
      seenAt: timeSchema.describe("When it was last known to be alive"),
    }),
  ),
  scope: "any",
  args: (options?: z.input<typeof lossesInput>) => ({ ...options }),
  async handler({ minutes }, context) {
    const rows = await readLossesSince(context.db, context.now() - minutes * MINUTE, LISTED);
    if (rows.length === 0) return [];
    // One node may have given up a process just as it came back to another.
    const present = new Set([...(await readNodes(context.db)), ...(await listExecutors(context))].map(({ id }) => id));
    return rows
      .filter(({ id }) => !present.has(id))
      .map(({ id, label, pool, lost_at }) => ({
        kind: pool === null ? ("node" as const) : ("executor" as const),
        id,
        label,
        pool,
        seenAt: isoTime(lost_at),
      }));
  },
});
