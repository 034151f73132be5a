/**
 * What a running attempt asks of a node, and waits for: to store its state or a step, or to read its steps back.
 * Any question may be asked twice with no harm, and an executor asks all that are open again after each claim.
 */
import type { Json } from "../model/json.js";
import type { StepKind } from "../model/step.js";

/** A run numbers its steps from 0. A number keeps its name for good. */
export interface StepName {
  step: number;
  name: string;
}

/** The one-offs from the index `from` on, of the `total` that the step makes. */
export interface SomeRuns extends StepName {
  op: "call" | "schedule";
  task: string;
  total: number;
  from: number;
  runs: object[];
  /** A W3C `traceparent`. */
  trace?: string | undefined;
}

export type StepWrite =
  | (StepName & { op: "run"; ranFor: number; value?: Json | undefined })
  | (StepName & { op: "sleep"; delay: number })
  | SomeRuns;

export type Question =
  | { op: "state"; state: Json }
  /** Comes before any other question about steps. */
  | { op: "list" }
  | StepWrite
  | { op: "results"; step: number; from: number };

export interface StoredStep extends StepName {
  kind: StepKind;
  /** Absent until it has finished. It serves only to tell which of two steps finished first. */
  finishedAt?: number | undefined;
  value?: Json | undefined;
  /** Of a `call` or `schedule`: the task, how many runs it makes, and how many of those are stored. */
  task?: string | undefined;
  total?: number | undefined;
  made?: number | undefined;
  /** All of a finished step's results, or its failure, if they are small. That spares the question `results`. */
  results?: Reply["results"] | undefined;
  failure?: ChildFailure | undefined;
}

/** The first child of a call that gave no result, and how many gave none. */
export interface ChildFailure {
  id: string;
  index: number;
  /** Its final state, or `cut` if it succeeded with a result that was cut. */
  ending: string;
  error?: { name: string; message: string } | undefined;
  count: number;
}

export interface Reply {
  /** The attempt is no longer the run's present one, and nothing was stored. */
  superseded?: true;
  /** Why the question cannot be answered. Asking again will not help. */
  error?: string;
  /** To `list`. */
  steps?: StoredStep[];
  /** To a write: there is nothing to wait for. */
  finished?: boolean;
  /** To `results`: one of these two, or neither if the step is not finished after all. */
  results?: { value?: Json }[];
  failure?: ChildFailure;
}

interface Address {
  shard: number;
  fence: number;
  /** Tells an attempt's questions apart. */
  serial: number;
}

export type Ask = { type: "ask"; id: string } & Address & Question;
export type Answer = { type: "answer" } & Address & Reply;
