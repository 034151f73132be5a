/** Each thing that users can ask for is one `Operation`. The library, HTTP routes, client, access and audit derive from it. */
import { z } from "zod";
import type { Keyring } from "../../alerts/keyring.js";
import type { CarillonError } from "../../model/errors.js";
import type { Events } from "../../model/events.js";
import type { Json } from "../../model/json.js";
import type { FinishWatcher } from "../../runs/finish-watcher.js";
import type { RunRecorder } from "../../runs/save.js";
import type { Database } from "../../store/database.js";
import type { Visible } from "../../store/notifications.js";
import type { Session } from "../../store/session.js";

/** Each role may do all that the ones before it may. */
export const ROLES = ["viewer", "operator", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Actor {
  name: string;
  role: Role;
  /** The only job groups that it may see or touch; all if left out. */
  groups?: readonly string[] | undefined;
  /** With `groups`, the only pools in which it may start work; those that its groups' jobs use if left out. */
  pools?: readonly string[] | undefined;
  /** The token that it presented, if it did. */
  token?: { id: string; expiresAt: number | null };
  /** Its session, if it came through single sign-on. */
  session?: { id: string; expiresAt: number };
  /** Why it may no longer be served, if it may not. Whatever answers after a long wait asks this first. */
  whyLapsed?: () => Promise<CarillonError | undefined>;
}

/** Whoever calls the library in the scheduler's own process. */
export const APPLICATION: Actor = { name: "library", role: "admin" };

/** A command that works straight on the store. */
export const COMMAND_LINE: Actor = { name: "command line", role: "admin" };

export interface AuditEntry {
  group?: string | undefined;
  /** The name of the job, calendar or token, or the id of the run or node. */
  target?: string | undefined;
  detail?: Json | undefined;
  /** When the entry is written, if left out. */
  at?: number;
}

/** What operations need from the process that runs them: a scheduler, or a command with direct access to the store. */
export interface Services {
  db: Database;
  now: () => number;
  events: Events;
  /** For the runs that an operation ends, as when an edit drops the instants that a trigger owed. */
  recorder: RunRecorder;
  finishes: FinishWatcher;
  keyring: Keyring;
  /** Reserves `count` consecutive job numbers, and resolves to the first. Not for use inside a transaction. */
  reserveJobs(count: number): Promise<number>;
  /** Tells the nodes of a write, so that they need not wait for their next polls. */
  written(visible: Visible): void;
}

export interface Context extends Services {
  actor: Actor;
  /**
   * A transaction that also writes the audit log. By default it logs one entry made from the input; `describe`
   * gives others, or none if nothing changed. `work` may be run more than once. If it only adds work, `firstDue`
   * says when that is first due.
   */
  write: <T>(
    work: (tx: Session) => Promise<T>,
    describe?: (value: T) => AuditEntry[],
    firstDue?: (value: T) => number,
  ) => Promise<T>;
  /** Like `write`, but fails within a second or so if another transaction holds a row that it needs. */
  writeUnlessLocked: Context["write"];
  /** The caller's own transaction, if it gave one. `write` then goes to it. */
  transaction?: Session | undefined;
  /** Aborts when a caller in this process no longer wants the answer. */
  signal?: AbortSignal | undefined;
}

export interface Operation<Input extends z.ZodObject, Output extends z.ZodType, Args extends unknown[], Result> {
  summary: string;
  role: Role;
  /** Input fields go in the path where it names them, and otherwise in the query of a GET or DELETE, or the body. */
  route: `${"GET" | "POST" | "PUT" | "DELETE"} /${string}`;
  input: Input;
  output: Output;
  /**
   * How an actor limited to some groups is checked. A function gives the groups that a call touches. With "handler",
   * the handler filters or checks by itself. With "any", no group is involved. "cluster" is closed to such actors.
   */
  scope: ((input: z.output<Input>) => string[] | Promise<string[]>) | "handler" | "any" | "cluster";
  /** The pools in which a call would start work, now or later. An actor limited to some groups must have them all. */
  pools?(input: z.output<Input>, db: Database): string[] | Promise<string[]>;
  /** The method takes the option `transaction`. All that the handler reads and writes must go through `write`. */
  takesTransaction?: true;
  /** Turns the library method's arguments into the input. It runs on the caller's side, as `result` does. */
  args(...args: Args): z.input<Input> | Promise<z.input<Input>>;
  /** Turns the output into what the method returns, where they differ. */
  result?(output: z.output<Output>, ...args: Args): Result;
  /** The method returns null where the handler says `not-found`. */
  nullable?: null extends Result ? true : never;
  handler(input: z.output<Input>, context: Context): Promise<z.output<Output>>;
}

export type AnyOperation = Omit<Operation<z.ZodObject, z.ZodType, never[], unknown>, "scope"> & {
  scope: ((input: never) => string[] | Promise<string[]>) | "handler" | "any" | "cluster";
};

export function operation<
  Input extends z.ZodObject,
  Output extends z.ZodType,
  Args extends unknown[],
  Result = z.output<Output>,
>(entry: Operation<Input, Output, Args, Result>): Operation<Input, Output, Args, Result> {
  return entry;
}

/** For a `get`, whose method returns null when there is no such thing. */
export function lookup<Input extends z.ZodObject, Output extends z.ZodType, Args extends unknown[]>(
  entry: Omit<Operation<Input, Output, Args, never>, "nullable" | "result">,
): Operation<Input, Output, Args, z.output<Output> | null> {
  return { ...entry, nullable: true as never };
}

/** The `input` and `args` of an operation that takes none. */
export const noInput = { input: z.strictObject({}), args: () => ({}) };
