/** The operations on scheduler processes. */
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { reportOf } from "../../store/cluster/node-report.js";
import { readNodes, readShardOwners, setNodeStandby } from "../../store/cluster/nodes.js";
import { type Context, noInput, operation } from "../calls/operation.js";

const oneNode = {
  input: z.strictObject({ id: z.string().regex(/^[0-9a-f]{1,32}$/, "is not a node's id") }),
  args: (id: string) => ({ id }),
};

/** A node with no heartbeat for this long is shown as silent. This is for display only: leases do not depend on it. */
export const SILENT_AFTER = 5000;

const nodeSchema = z
  .object({
    id: z.string(),
    label: z.string(),
    address: z.string().nullable(),
    version: z.string(),
    zoneRules: z.string().nullable().describe("Its release of the IANA time zone database; null for a node of 0.1.0"),
    state: z
      .enum(["active", "joining", "standby", "leaving", "silent"])
      .describe("`joining`: it has started, or lost touch with the store, and has yet to fire again"),
    shards: z.array(z.int()),
    executors: z.int().describe("How many it has a link to"),
    startedAt: timeSchema,
    seenAt: timeSchema,
  })
  .meta({ id: "Node" });

export type NodeInfo = z.output<typeof nodeSchema>;

export async function listNodes({ db, now }: Pick<Context, "db" | "now">): Promise<NodeInfo[]> {
  const rows = await readNodes(db);
  const shards = await readShardOwners(db);
  return rows.map((row): NodeInfo => {
    const { version, zoneRules = null, state, links } = reportOf(row);
    return {
      id: row.id,
      label: row.label,
      address: row.address,
      version,
      zoneRules,
      state: now() - row.beat_at > SILENT_AFTER ? "silent" : state,
      shards: shards.filter((shard) => shard.owner === row.id).map((shard) => shard.id),
      executors: links.length,
      startedAt: isoTime(row.started_at),
      seenAt: isoTime(row.beat_at),
    };
  });
}

async function setStandby(context: Context, id: string, standby: boolean): Promise<null> {
  return context.write(async (tx) => {
    if (await setNodeStandby(tx, id, standby)) return null;
    throw new CarillonError("not-found", `there is no node ${id}`);
  });
}

export const nodes = {
  list: operation({
    summary: "List the scheduler processes, with their share of the jobs.",
    role: "viewer",
    route: "GET /nodes",
    ...noInput,
    output: z.array(nodeSchema),
    scope: "any",
    handler: (_input, context) => listNodes(context),
  }),

  standby: operation({
    summary: "Make a node hand its jobs to the others. It goes on serving the API.",
    role: "admin",
    route: "POST /nodes/:id/standby",
    ...oneNode,
    output: z.null(),
    scope: "cluster",
    handler: ({ id }, context) => setStandby(context, id, true),
  }),

  activate: operation({
    summary: "End a node's standby.",
    role: "admin",
    route: "POST /nodes/:id/activate",
    ...oneNode,
    output: z.null(),
    scope: "cluster",
    handler: ({ id }, context) => setStandby(context, id, false),
  }),
};
