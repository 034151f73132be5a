import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { createJiti } from "jiti";
import { z } from "zod";
import { CarillonError, messageOf } from "../model/errors.js";
import { validate } from "../model/validate.js";
import type { Logger } from "../runtime/logger.js";
import { tasksFiles } from "./isolate/source.js";
import { describeFailure } from "./output.js";
import type { AppContext, Middleware } from "./run.js";
import { middlewareSchema } from "./start-options.js";
import { collectTasks, type Task } from "./task.js";

export interface TasksFile {
  tasks: Task[];
  middleware: Middleware[];
  context: AppContext | undefined;
}

/** Runs a TypeScript or JavaScript module, in which "carillon" is the package that is running. */
export async function importModule(path: string): Promise<Record<string, unknown>> {
  const jiti = createJiti(import.meta.url, {
    virtualModules: { carillon: await import("../index.js") },
    // The cache would sit in a temporary folder where any user could plant code.
    fsCache: false,
    interopDefault: true,
    sourceMaps: true,
  });
  return jiti.import(resolve(path));
}

/** A file's exported tasks are its registration. It may also export `middleware` and `context`. */
export async function loadTasksFile(path: string): Promise<TasksFile> {
  try {
    if (!(await stat(path)).isFile()) throw new Error("it is not a file");
    const exports = await importModule(path);
    const tasks = collectTasks(exports);
    if (tasks.length === 0)
      throw new Error('it exports no task, such as: export const hello = task("hello", () => {})');
    for (const each of tasks) tasksFiles.set(each, resolve(path));
    const { middleware } = validate(z.object({ middleware: middlewareSchema }), {
      middleware: [exports.middleware ?? []].flat(),
    });
    return { tasks, middleware: middleware as Middleware[], context: exports.context as AppContext | undefined };
  } catch (error) {
    const { code, path: missing } = Object(error) as NodeJS.ErrnoException;
    const cause = code === "ENOENT" && missing === path ? "there is no such file" : messageOf(error).trim();
    throw new CarillonError("invalid", `Cannot load the tasks file ${path}: ${cause}`);
  }
}

/**
 * Logs the rejections and exceptions that tasks leave unhandled, which would otherwise end the process and with it
 * every other run. For a process that does nothing but run tasks. Returns a function that undoes it.
 */
export function containUnhandledErrors(logger: Logger): () => void {
  const report = (thrown: unknown): void => {
    const { error } = describeFailure(thrown);
    logger.error({ error }, `A task left an error unhandled; the other runs go on: ${error.stack ?? error.message}`);
  };
  // Once the log's reader is gone, each report would raise the next error.
  const ignore = (): void => {};
  process.stderr.on("error", ignore);
  process.on("uncaughtException", report).on("unhandledRejection", report);
  return () => {
    process.stderr.off("error", ignore);
    process.off("uncaughtException", report).off("unhandledRejection", report);
  };
}
