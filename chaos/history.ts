/** Everything that the checker is given. Times are milliseconds on this host's clock, which the database shares. */
import type { JobInput, Limit, Run } from "../src/index.js";

export const NODES = [0, 1, 2];
export const EXECUTORS = [0, 1, 2];
/** These also run tasks in their own process. The other is `carillon scheduler`. */
export const NODES_WITH_TASKS = [1, 2];
/** In place of an executor's number: one that is inside a node. */
export const INSIDE = -1;
/** Of every executor. */
export const CONCURRENCY = 20;

/** A run's data, which tells its task what to do. */
export type Behaviour = {
  /** It waits for between half of this and all of it. */
  takes?: number;
  /** It goes on for this long after its signal. */
  lingers?: number;
  /** The chance that it throws. */
  fails?: number;
  /** It saves its fence as the job's state. */
  saves?: boolean;
  /** It gives the database a value that is refused. */
  spoils?: "result" | "state";
  /** If the file `armed` exists, it blocks the event loop for this long, or else kills its process. */
  harms?: { armed: string; blocks?: number };
  /** The caller's transaction that wrote this data. */
  order?: string;
  revision?: number;
  /** Its key under each limit that has `by`. */
  tenant?: string;
  probe?: number;
};

/** What a task really did, from its executor's file. */
export interface Act {
  runId: string;
  attempt: number;
  fence: number;
  executor: string;
  data: Behaviour;
  upstream: Record<string, unknown>;
  /** The saved state that it was given. */
  state?: unknown;
  start: number;
  /** These three are missing if the process died first. */
  end?: number;
  outcome?: "succeeded" | "failed" | "aborted";
  result?: string;
}

/** What the task `parent` notes, in the call that has this fence. */
export interface StepNote {
  /** It began a step's function, got a step's value, read its state, saw its fence stored as that, or threw. */
  did: "work" | "resolve" | "read" | "save" | "throw";
  runId: string;
  fence: number;
  step?: string;
  value?: unknown;
}

/** One executor process. */
export interface Life {
  id: string;
  slot: number;
  /** The node that it is inside, if any. */
  node?: number;
  began: number;
  ended?: number;
  killed?: boolean;
}

export interface Span {
  from: number;
  until: number;
}

export type Pair = [node: number, executor: number];

export interface Fault extends Span {
  kind: string;
  target: string;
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
  /** Every name that the trigger has had. */
  triggers: string[];
  anchor: number;
  period: number;
  began: Write;
  /** Missing if it lasts to the end. */
  ended?: Write;
  /** The name of the trigger that took its place. */
  successor?: string;
}

/** A caller's transaction. It also inserts its name into a table of the caller's, which shows whether it committed. */
export interface Order {
  name: string;
  /** Of the one-off runs that it scheduled. */
  keys: string[];
  /** Missing if the caller never sent a COMMIT. */
  commitSent?: number;
  error?: string;
}

/** A call with `onDuplicate: "replace"`. `revision` is in its data, and rises from each call with the key to the next. */
export interface Replacement {
  key: string;
  revision: number;
  at: number;
  /** The answer that it got, at the last of its `tries`. */
  id: string;
  tries: number;
  write: Write;
}

export interface Requests {
  series: Series[];
  pauses: { job: string; paused: Write; resumed: Write }[];
  /** `data.revision` of a job, rising. */
  revisions: { job: string; revision: number; put: Write }[];
  /** Every answer that scheduling a key got. */
  oneOffs: { key: string; at: number; ids: string[] }[];
  replacements: Replacement[];
  manualRuns: string[];
  cancelled: string[];
  orders: Order[];
  /** Times in which a job's rows were locked, or refused, by somebody else. */
  holds: { job: string; how: "locked" | "refused"; from: number; until: number }[];
}

export interface History extends Requests {
  jobs: JobInput[];
  /** The policy of one-off work, by its group. */
  oneOffPolicies: Record<string, Pick<JobInput, "recover" | "retry" | "limits">>;
  taskLimits: Record<string, Limit[]>;
  /** The limits under which the store counts an attempt, when all runs have ended. */
  placesTaken: string[];
  /** The names in the caller's own table. */
  committed: string[];
  /** The runs of the task `parent` are apart from the others, as an attempt of theirs has many calls. */
  runs: Run[];
  parents: Run[];
  acts: Act[];
  stepNotes: StepNote[];
  lives: Life[];
  faults: Fault[];
  /** When the machine gave the run itself no time. */
  stalls: Span[];
  /** Every instant up to this one is owed. */
  until: number;
}

export interface Violation {
  kind: "lost" | "doubled" | "overlapping" | "over-limit" | "stuck" | "wrong";
  message: string;
}
