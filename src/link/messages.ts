/**
 * What a node and an executor say to each other once they have shaken hands. docs/internals/protocol.md is the specification.
 *
 * A dispatch is identified by its shard and its fence: the shard's owner never uses a fence twice, and fences rise
 * with the shard's epoch. The executor remembers a dispatch until its result is acknowledged, which happens only
 * after the result is committed. So what an executor does not remember either never arrived or is in the database.
 */
import type { JobInput, TaskPolicy } from "../model/job.js";
import type { Json } from "../model/json.js";
import type { Answer, Ask } from "./questions.js";

export interface Dispatch {
  id: string;
  shard: number;
  epoch: number;
  fence: number;
  attempt: number;
  task: string;
  group: string;
  /** Left out for one-off work. */
  job?: string;
  trigger?: string;
  /** Milliseconds since 1970. */
  scheduledAt: number;
  /** `{}` if left out. */
  data?: Json;
  /** What the job's last run saved. */
  state?: Json;
  /** Milliseconds from the moment that the task starts. */
  timeout?: number;
  missed?: number;
  part?: { index: number; total: number };
  /** The results of the jobs that this one depends on, by name. */
  upstream?: Record<string, Json>;
  /** A W3C `traceparent`. */
  trace?: string;
  /** The run may be what kills its executors. No other dispatch with a trial may start until it has run for this long. */
  trial?: number;
  /** Of the run's trigger, for a task that has asked. `nextAt` is left out if the trigger has no next fire. */
  schedule?: { nextAt?: number; cron?: string; timeZone?: string };
}

export type StopReason = "cancelled" | "timed-out";

export interface Stop {
  type: "stop";
  shard: number;
  fence: number;
  reason: StopReason;
  /** An operator has given the run up: the attempt ends now, whether or not its task does. */
  force?: true;
}

/** How a node stands to the `limit` in the latest credit. */
export interface Usage {
  type: "usage";
  serial: number;
  /** Its dispatches that would be lost if it and the executor died now. */
  inDoubt: number;
  /** It could use a higher limit. */
  full: boolean;
}

/** Opens, feeds or closes a link to another node inside this one. Only a node opens one. */
export interface TunnelMessage {
  type: "tunnel";
  id: string;
  open?: true;
  message?: object;
  /** The reason. */
  close?: string;
}

export type NodeMessage =
  /** The first message. Epochs are kept per `store`, a random id that the database gets when it is created. */
  | { type: "node"; id: string; store: string; limits?: true; logs?: LogLimits }
  /** Where every live node listens. Sent again whenever that changes. */
  | { type: "nodes"; addresses: string[] }
  /** Makes this link the one that hears about these shards. Answered by `claimed`. */
  | { type: "claim"; serial: number; epochs: [shard: number, epoch: number][] }
  /** A job that the executor declares has no effect. The message is for its log. */
  | { type: "refused"; job: string; message: string }
  | { type: "run"; runs: Dispatch[] }
  | Stop
  | Usage
  | Answer
  | TunnelMessage
  /** Shard, fence and how many lines of that attempt's log are stored, one after the other. */
  | { type: "logged"; work: number[] }
  /** Pairs of shard and fence, one after the other. */
  | { type: "ack"; work: number[] };

export type LogLevel = "debug" | "info" | "warn" | "error";

/** `after` counts milliseconds from the attempt's start. */
export type LogLine = [after: number, level: LogLevel, text: string];

/** How much of an attempt's log is kept. A node that gives these appends to logs. */
export interface LogLimits {
  lines: number;
  /** Of the lines' texts, as JSON. */
  bytes: number;
}

/** Lines are numbered from 0, cut ones included, so a repeated report does no harm. */
export interface LogReport {
  log?: LogLine[];
  /** The line at which `log` starts. Without this it is the whole log so far. */
  logFrom?: number;
  /** The lines from the first of these up to the second have been cut. `log` passes over them. */
  logCut?: [from: number, to: number];
}

export interface Progress {
  /** From 0 to 1. */
  fraction: number;
  message?: string;
}

export interface TaskFailure {
  name: string;
  message: string;
  stack?: string;
}

/** Where an attempt stands. */
export interface Update extends LogReport {
  id: string;
  shard: number;
  fence: number;
  /** Milliseconds since the task started. */
  ranFor: number;
  progress?: Progress;
}

export interface Result extends Update {
  /**
   * `returned`: it never started here and never will. `lost`: the executor is exiting with the task unfinished.
   * `postponed`: the task asks to be called again after `delay`, as the same attempt.
   */
  outcome: "succeeded" | "failed" | StopReason | "returned" | "lost" | "postponed";
  /** With `postponed`: milliseconds from the task's end, and why, for people. */
  delay?: number;
  /** In place of `delay`: the run goes on when the first of these steps has finished. */
  waitFor?: string[] | undefined;
  reason?: string;
  /** Milliseconds between the task's end and the sending of this message; 0 if left out. */
  endedAgo?: number;
  result?: Json;
  /** The result was too large, and `result` is the start of its JSON text. */
  resultCut?: true;
  error?: TaskFailure;
  /** With `lost`: the process that ran the task has died, perhaps because of it. */
  crashed?: true;
  /** The failure is not worth a retry. */
  permanent?: true;
  /** What the job's next run will read. */
  state?: Json;
}

/** A job declared beside its task. `revision` only serves to make it count as changed, which brings back a deleted job. */
export type DeclaredJob = JobInput & { revision?: string | number };

export interface Introduction {
  type: "executor";
  /** New at each start. It names the executor's host; see `newExecutorId`. */
  id: string;
  pool: string;
  /** What work can ask for. */
  labels?: string[];
  /** For people: the host and process. */
  label: string;
  /** Where nodes can dial it, if it listens. */
  address?: string;
  /** Milliseconds since 1970 on its own clock. Only compared with other executors', to rank them for the `first` route. */
  startedAt?: number;
  tasks: string[];
  concurrency: number;
  /** What tasks say for all their runs. */
  policies?: ({ task: string } & TaskPolicy)[];
  /** The tasks whose dispatches are to have `schedule`. */
  wantSchedule?: string[];
  /** All that it declares. If left out, it has no say in which jobs its pool has. */
  jobs?: DeclaredJob[];
}

export interface Credit {
  type: "credit";
  /** How many runs without a result this node may assign to the executor. */
  window: number;
  /** How many of those it may have sent; twice the concurrency if left out. */
  limit?: number;
  /** Names this value of `limit`, for the node's `usage`. */
  serial?: number;
  /** How many shards this link has claimed, less those that another has claimed since. */
  shards?: number;
  /** How many the other nodes have here. */
  others: number;
  draining?: true;
}

/** From a second thread, over a connection of its own, while the executor's own thread is blocked and shortly after. */
export interface Alive {
  type: "alive";
  id: string;
  blocked: boolean;
  /** The `shard`, `fence` and `ranFor` of each running attempt, one after the other. */
  running: number[];
}

export type ExecutorMessage =
  | TunnelMessage
  /** The first message. */
  | Introduction
  /** Sent after the introduction, when the window changes much, and at least once a second as a sign of life. */
  | Credit
  /**
   * `holding` lists what is queued or running in the claimed shards. Finished work of those shards has been sent
   * again, before this message. `refused` lists the shards whose claim was stale, with the epoch to beat.
   */
  | {
      type: "claimed";
      serial: number;
      holding: [shard: number, fence: number, id: string][];
      refused: [shard: number, epoch: number][];
    }
  /** Only for attempts that outlast a moment: quick tasks cost one result and nothing else. */
  | { type: "updates"; updates: Update[] }
  | { type: "results"; results: Result[] }
  | Ask
  /**
   * Short for results that succeeded with nothing to tell: `shard`, `fence`, `ranFor` and `endedAgo` of each, one after
   * the other. Only for the first report of a dispatch that came since its shard's last claim, as the node knows those.
   */
  | { type: "successes"; work: number[] }
  /** The last message, if every result is acknowledged: what it is still thought to have never started, and never will. */
  | { type: "goodbye" };

export type ResultsMessage = Extract<ExecutorMessage, { type: "results" | "successes" }>;
