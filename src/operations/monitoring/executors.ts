/** The list of executors, put together from their rows and from what each live node reports of its links. */
import { z } from "zod";
import { hostOfExecutor } from "../../model/ids.js";
import { readExecutors } from "../../store/cluster/executors.js";
import { reportOf } from "../../store/cluster/node-report.js";
import { readNodesSeenAfter } from "../../store/cluster/nodes.js";
import { type Context, noInput, operation } from "../calls/operation.js";
import { SILENT_AFTER } from "./nodes.js";

const executorSchema = z
  .object({
    id: z.string().nullable().describe("Null for an address that no node has reached"),
    pool: z.string().nullable(),
    label: z.string().describe("For people: its host and process"),
    host: z.string().nullable(),
    labels: z.array(z.string()).describe("What jobs can ask for"),
    address: z.string().nullable(),
    state: z.enum(["ready", "draining", "unresponsive", "unreachable"]),
    tasks: z.array(z.string()),
    concurrency: z.int(),
    load: z.int().describe("Runs sent to it that have no result yet"),
    nodes: z.array(z.string()).describe("The nodes that have a link to it"),
    error: z.string().optional().describe("Why some node cannot reach it"),
  })
  .meta({ id: "Executor" });

export type ExecutorInfo = z.output<typeof executorSchema>;

export async function listExecutors({ db, now }: Pick<Context, "db" | "now">): Promise<ExecutorInfo[]> {
  const live = await readNodesSeenAfter(db, now() - SILENT_AFTER);
  const reports = live.map((row) => ({ node: row.id, ...reportOf(row) }));
  const links = reports.flatMap(({ node, links: own }) => own.map((link) => ({ node, ...link })));
  const failures = new Map(reports.flatMap((report) => report.unreachable).map((each) => [each.address, each]));
  const ids = [...new Set(links.map((link) => link.id))];
  const rows = await readExecutors(db, ids);

  const linked = rows.map(({ id, pool, label, labels, address, concurrency, tasks }): ExecutorInfo => {
    const own = links.filter((link) => link.id === id);
    const failure = failures.get(address ?? "");
    failures.delete(address ?? "");
    return {
      id,
      pool,
      label,
      host: hostOfExecutor(id) ?? null,
      labels: JSON.parse(labels ?? "[]") as string[],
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
    const unknown = { id: null, host: null, labels: [], tasks: [], concurrency: 0, load: 0, nodes: [] };
    return { ...unknown, pool, label: address, address, state: "unreachable", error: reason };
  });
  return [...linked, ...unreached].sort((a, b) => `${a.pool} ${a.label}`.localeCompare(`${b.pool} ${b.label}`));
}

export const executors = {
  list: operation({
    summary: "List the executor processes, with their load, and the registered addresses that cannot be reached.",
    role: "viewer",
    route: "GET /executors",
    ...noInput,
    output: z.array(executorSchema),
    scope: "any",
    handler: (_input, context) => listExecutors(context),
  }),
};
