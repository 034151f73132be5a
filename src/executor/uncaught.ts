/**
 * Errors that a task throws outside its own promise: in a callback, or in a promise that nothing awaits. They end the
 * process unless it has a handler for them. If it has, the task's promise may never settle, so the error is traced
 * back to the attempt that threw it.
 */
import { AsyncLocalStorage } from "node:async_hooks";
import type { Logger } from "../runtime/logger.js";
import { describeFailure } from "./output.js";

type OnUncaught = (thrown: unknown) => void;

const listenerOfAttempt = new AsyncLocalStorage<OnUncaught>();
const listening = { exceptions: false, rejections: false };

function tellAttempt(thrown: unknown): void {
  listenerOfAttempt.getStore()?.(thrown);
}

function tellAttemptOfRejection(thrown: unknown): void {
  // The application has removed its own listener, and this one must not keep Node from raising the error.
  if (process.listenerCount("unhandledRejection") === 1) throw thrown;
  tellAttempt(thrown);
}

/** Tracing slows every promise in the process a little, so it is done only where the process would survive the error. */
export function survivesUncaughtErrors(): boolean {
  return process.listenerCount("uncaughtException") + process.listenerCount("unhandledRejection") > 0;
}

/** Calls `work`, and `onUncaught` for each uncaught error in whatever it sets going. The process's fate is unchanged. */
export function traceUncaught<T>(onUncaught: OnUncaught, work: () => T): T {
  if (!listening.exceptions) {
    listening.exceptions = true;
    process.on("uncaughtExceptionMonitor", tellAttempt);
  }
  // With no listener of their own, rejections are raised as exceptions.
  if (!listening.rejections && process.listenerCount("unhandledRejection") > 0) {
    listening.rejections = true;
    process.on("unhandledRejection", tellAttemptOfRejection);
  }
  return listenerOfAttempt.run(onUncaught, work);
}

/**
 * Logs the rejections and exceptions that tasks leave unhandled, which would otherwise end the process and with it
 * every other run. For a process that does nothing but run tasks.
 */
export function containUnhandledErrors(logger: Logger): void {
  const report = (thrown: unknown): void => {
    const { error } = describeFailure(thrown);
    logger.error({ error }, `A task left an error unhandled; the other runs go on: ${error.stack ?? error.message}`);
  };
  // Once the log's reader is gone, each report would raise the next error.
  process.stderr.on("error", () => {});
  process.on("uncaughtException", report).on("unhandledRejection", report);
}
