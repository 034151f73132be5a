/** Everything that the checker is given. Times are milliseconds on this host's clock, which the database shares. */
import type { JobInput, Run } from "../src/index.js";

export const NODES = [0, 1, 2];
export const EXECUTORS = [0, 1, 2];

/** What a task really did, from its executor's file. */
export interface Act {
  runId: string;
  attempt: number;
  fence: number;
  executor: string;
  data: Record<string, unknown>;
  upstream: Record<string, unknown>;
  start: number;
  /** These three are missing if the process died first. */
  end?: number;
  outcome?: "succeeded" | "failed" | "aborted";
  result?: string;
}

/** One executor process. */
export interface Life {
  id: string;
  slot: number;
  began: number;
  ended?: number;
  killed?: boolean;
}

export type Pair = [node: number, executor: number];

export interface Fault {
  kind: string;
  target: string;
  from: number;
  until: number;
  /** Meanwhile the node cannot vouch for the executor. */
  severs: Pair[];
  /** Meanwhile a standing link stands, but a severed one may not come back. */
  obstructs: Pair[];
}

/** A write took effect at some moment between these two. */
export interface Write {
  sent: number;
  acknowledged: number;
}

/** A trigger owes `anchor + n × period` from one write to another. */
export interface Series {
  job: string;
  trigger: string;
  anchor: number;
  period: number;
  began: Write;
  /** Missing if it lasts to the end. */
  ended?: Write;
}

export interface Requests {
  series: Series[];
  pauses: { job: string; paused: Write; resumed: Write }[];
  /** `data.revision` of a job, rising. */
  revisions: { job: string; revision: number; put: Write }[];
  /** Every answer that scheduling a key got. */
  oneOffs: { key: string; at: number; ids: string[] }[];
  manualRuns: string[];
  cancelled: string[];
}

export interface History extends Requests {
  jobs: JobInput[];
  /** The policy of all one-off work. */
  oneOffPolicy: Pick<JobInput, "recover" | "retry">;
  runs: Run[];
  acts: Act[];
  lives: Life[];
  faults: Fault[];
  /** Every instant up to this one is owed. */
  until: number;
}

export interface Violation {
  kind: "lost" | "doubled" | "overlapping" | "stuck" | "wrong";
  message: string;
}
