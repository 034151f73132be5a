import type { Dispatch, LogLevel, Progress } from "../../link/messages.js";
import type { Question, Reply } from "../../link/questions.js";
import type { Json } from "../../model/json.js";
import type { EncodedResult, Failure } from "../output.js";

/** Over Node's own channel. */
export type ToChild =
  | { type: "run"; dispatch: Dispatch; hasContext: boolean }
  | { type: "answer"; serial: number; reply: Reply }
  | { type: "abort"; name: string; message: string };

/**
 * As lines of JSON on a pipe that blocks. A task that never yields is then still heard, and one that logs without end
 * is slowed down instead of filling memory.
 */
export type FromChild =
  | { type: "log"; level: LogLevel; text: string }
  | { type: "progress"; progress: Progress }
  | { type: "state"; state: Json }
  | { type: "ask"; serial: number; question: Question }
  | { type: "succeeded"; result?: EncodedResult }
  /** `fatal`: the process is not fit for another attempt. `interrupts`: it comes from the task's steps. */
  | { type: "failed"; failure: Failure; fatal?: true; interrupts?: true };

export const REPORTS_FD = 4;
