import type { NodeRow } from "../tables.js";

/** What a node says about itself with each heartbeat. */
export interface NodeReport {
  version: string;
  /** The release of the IANA time zone database that it goes by. Absent if it takes its rules from Node. */
  zoneRules?: string;
  /** Only `active` nodes are given shards. One that is `joining` has no lease: it has just started, or had a failure. */
  state: "active" | "joining" | "standby" | "leaving";
  /** The id of the connection that it beats on. */
  connection?: number | undefined;
  /** Its firing loop keeps failing. */
  faltering?: boolean;
  /** The executors that it has a link to. Being listed by a live node is what keeps an executor alive. */
  links: {
    id: string;
    outstanding: number;
    state: "ready" | "draining" | "unresponsive";
    /** The executor speaks over a socket of this node's own, which can carry tunnels for other nodes. */
    direct?: boolean | undefined;
  }[];
  /** The nodes that it has asked for tunnels, which must therefore read their mail. */
  tunnelsThrough?: string[];
  /** It reaches executors only through the store, and so is given shards only if all active nodes are like it. */
  isolated?: boolean;
  unreachable: { address: string; pool: string | null; reason: string }[];
  /** The executor in its own process, which other nodes reach through the store. */
  local?: string | undefined;
}

/** A damaged report makes its node look like one that is joining, until the next heartbeat replaces it. */
export function reportOf(row: Pick<NodeRow, "report">): NodeReport {
  const blank: NodeReport = { version: "", state: "joining", links: [], unreachable: [] };
  try {
    return { ...blank, ...(JSON.parse(row.report) as NodeReport) };
  } catch {
    return blank;
  }
}
