/** The cluster as a whole, its nodes and its executors. */
import sql from "sql-template-tag";
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { reportOf } from "../../store/cluster/node-report.js";
import { EVERY_GROUP, readPausedGroups } from "../../store/jobs/paused-groups.js";
import { type ExecutorRow, type NodeRow, nodes as nodeTable, type ShardRow } from "../../store/tables.js";
import { type Context, operation } from "../calls/operation.js";
import { pauseGroup } from "../jobs/pausing.js";

const nothing = { input: z.strictObject({}), args: () => ({}) };
const oneNode = {
  input: z.strictObject({ id: z.string().regex(/^[0-9a-f]{1,32}$/, "is not a node's id") }),
  args: (id: string) => ({ id }),
};

/** Only for display: leases do not depend on any clock. */
const SILENT_AFTER = 5000;

const nodeSchema = z
  .object({
    id: z.string(),
    label: z.string(),
    address: z.string().nullable(),
    version: z.string(),
    state: z.enum(["active", "standby", "leaving", "silent"]),
    shards: z.array(z.int()),
    executors: z.int().describe("How many it has a link to"),
    startedAt: timeSchema,
    seenAt: timeSchema,
  })
  .meta({ id: "Node" });

const executorSchema = z
  .object({
    id: z.string().nullable().describe("Null for an address that no node has reached"),
    pool: z.string().nullable(),
    label: z.string(),
    address: z.string().nullable(),
    state: z.enum(["ready", "draining", "unresponsive", "unreachable"]),
    tasks: z.array(z.string()),
    concurrency: z.int(),
    load: z.int().describe("Runs sent to it that have no result yet"),
    nodes: z.array(z.string()).describe("The nodes that have a link to it"),
    error: z.string().optional().describe("Why some node cannot reach it"),
  })
  .meta({ id: "Executor" });

export type NodeInfo = z.output<typeof nodeSchema>;
export type ExecutorInfo = z.output<typeof executorSchema>;

export async function listNodes({ db, now }: Pick<Context, "db" | "now">): Promise<NodeInfo[]> {
  const rows = await db.all<NodeRow>(sql`SELECT * FROM {nodes} ORDER BY started_at, id`);
  const shards = await db.all<ShardRow>(sql`SELECT * FROM {shards} ORDER BY id`);
  return rows.map((row): NodeInfo => {
    const { version, state, links } = reportOf(row);
    return {
      id: row.id,
      label: row.label,
      address: row.address,
      version,
      state: now() - row.beat_at > SILENT_AFTER ? "silent" : state,
      shards: shards.filter((shard) => shard.owner === row.id).map((shard) => shard.id),
      executors: links.length,
      startedAt: isoTime(row.started_at),
      seenAt: isoTime(row.beat_at),
    };
  });
}

export async function listExecutors({ db, now }: Pick<Context, "db" | "now">): Promise<ExecutorInfo[]> {
  const live = await db.all<NodeRow>(sql`SELECT * FROM {nodes} WHERE beat_at > ${now() - SILENT_AFTER}`);
  const reports = live.map((row) => ({ node: row.id, ...reportOf(row) }));
  const links = reports.flatMap(({ node, links: own }) => own.map((link) => ({ node, ...link })));
  const failures = new Map(reports.flatMap((report) => report.unreachable).map((each) => [each.address, each]));
  const ids = [...new Set(links.map((link) => link.id))];
  const rows = await db.allAmong<ExecutorRow>("id", ids, (among) => sql`SELECT * FROM {executors} WHERE id ${among}`);

  const linked = rows.map(({ id, pool, label, address, concurrency, tasks }): ExecutorInfo => {
    const own = links.filter((link) => link.id === id);
    const failure = failures.get(address ?? "");
    failures.delete(address ?? "");
    return {
      id,
      pool,
      label,
      address,
      state: (["draining", "ready", "unresponsive"] as const).find((state) =>
        own.some((link) => link.state === state),
      )!,
      tasks: JSON.parse(tasks) as string[],
      concurrency,
      load: own.reduce((sum, link) => sum + link.outstanding, 0),
      nodes: own.map((link) => link.node),
      ...(failure && { error: failure.reason }),
    };
  });
  const unreached = [...failures.values()].map(({ address, pool, reason }): ExecutorInfo => {
    const unknown = { id: null, tasks: [], concurrency: 0, load: 0, nodes: [] };
    return { ...unknown, pool, label: address, address, state: "unreachable", error: reason };
  });
  return [...linked, ...unreached].sort((a, b) => `${a.pool} ${a.label}`.localeCompare(`${b.pool} ${b.label}`));
}

async function setStandby(context: Context, id: string, standby: boolean): Promise<null> {
  return context.write(async (tx) => {
    if (await tx.update(nodeTable, [{ id, standby: Number(standby) }], { set: ["standby"] })) return null;
    throw new CarillonError("not-found", `there is no node ${id}`);
  });
}

export const cluster = {
  status: operation({
    summary: "Tell the store's time, and whether everything is paused.",
    role: "viewer",
    route: "GET /cluster",
    ...nothing,
    output: z.object({ now: timeSchema, paused: z.boolean() }),
    scope: "any",
    handler: async (_input, { db, now }) => ({
      now: isoTime(now()),
      paused: (await readPausedGroups(db)).has(EVERY_GROUP),
    }),
  }),

  pause: operation({
    summary: "Hold every trigger and all one-off work.",
    role: "operator",
    route: "POST /cluster/pause",
    ...nothing,
    output: z.null(),
    scope: "cluster",
    handler: (_input, context) => pauseGroup(context, undefined, true).then(() => null),
  }),

  resume: operation({
    summary: "Lift the pause of everything. Groups, jobs and triggers that were paused on their own stay paused.",
    role: "operator",
    route: "POST /cluster/resume",
    ...nothing,
    output: z.null(),
    scope: "cluster",
    handler: (_input, context) => pauseGroup(context, undefined, false).then(() => null),
  }),
};

export const nodes = {
  list: operation({
    summary: "List the scheduler processes and their shards.",
    role: "viewer",
    route: "GET /nodes",
    ...nothing,
    output: z.array(nodeSchema),
    scope: "any",
    handler: (_input, context) => listNodes(context),
  }),

  standby: operation({
    summary: "Make a node give up its shards. It goes on serving the API.",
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

export const executors = {
  list: operation({
    summary: "List the executor processes, with their load, and the registered addresses that cannot be reached.",
    role: "viewer",
    route: "GET /executors",
    ...nothing,
    output: z.array(executorSchema),
    scope: "any",
    handler: (_input, context) => listExecutors(context),
  }),
};
