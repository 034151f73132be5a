/**
 * What a node and a gateway say to each other; docs/internals/protocol.md is the specification. A gateway speaks for processes that
 * have another protocol, and opens a tunnel for each as if it were an executor.
 */
import type { Json } from "../model/json.js";
import type { TunnelMessage } from "./messages.js";

/** How long an executor behind a gateway may have no link before it counts as dead. Its work outlives the gateway. */
export const GATEWAY_GRACE = 120_000;
/** A gateway that has said nothing for this long is left off the roster, so that another takes its place. */
export const GATEWAY_SILENT_AFTER = 5000;

export interface GatewayHello {
  type: "gateway";
  id: string;
  /** Gateways of one name stand in for each other. Their executors have it as a label. */
  name: string;
  /** Milliseconds since 1970 on its own clock. The earliest is the active gateway. */
  startedAt: number;
}

export interface RosterExecutor {
  id: string;
  pool: string;
  address: string;
  /** Left out if it has never had a link to this node, and only a stored run names it. */
  startedAt?: number;
  /** The node has assigned it runs that have no result. */
  hasRuns: boolean;
}

/** The gateways of one name that a node hears from, and the executors that any of them has had lately. */
export interface Roster {
  type: "roster";
  gateways: Pick<GatewayHello, "id" | "startedAt">[];
  executors: RosterExecutor[];
  /** Where every live node listens. */
  nodes: string[];
}

/** Passed on unread to the other gateways of the same name. */
export interface Share {
  type: "share";
  body: Json;
}

export type FromGateway = GatewayHello | Share | TunnelMessage;
export type ToGateway = Roster | Share | TunnelMessage;
