import type { Channel } from "../link/channel.js";
import type { Unreachable } from "../link/dialer.js";

/** How executors and nodes find each other. The kind of registry decides which of the two dials the other. */
export interface Registry {
  /** The executor's side: keeps it linked to the nodes, or known to them, until stopped. */
  join(executor: JoiningExecutor): Registration;
  /** The node's side: reports the executors that it should dial, each time that they change. */
  watch(onChange: (entries: ExecutorEntry[]) => void): Watch;
}

export interface ExecutorEntry {
  pool: string;
  address: string;
}

export interface JoiningExecutor {
  pool: string;
  /** Where it listens, if nodes are to dial it. */
  address: string | undefined;
  /** Some nodes' addresses, if it is to dial. They are kept for good, in case every other address changes. */
  seeds: string[];
  /** Takes a link that was dialled, and passes on each list of nodes that arrives. Resolves when the link has closed. */
  attach(channel: Channel, onNodes: (addresses: string[]) => void): Promise<void>;
}

export interface Registration {
  /** Resolves when the executor has joined, or its start should wait no longer. Rejects if nodes refused it. */
  readonly ready: Promise<void>;
  /** The nodes that it has failed to dial. */
  unreachable(): Unreachable[];
  /** Stops announcing an executor that is draining. Its links stay, as it still has results to deliver. */
  withdraw(): Promise<void>;
  /** Safe to repeat. */
  stop(): Promise<void> | void;
}

export interface Watch {
  stop(): Promise<void>;
}
