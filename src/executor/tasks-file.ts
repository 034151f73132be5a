import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { createJiti } from "jiti";
import { z } from "zod";
import { CarillonError, messageOf } from "../model/errors.js";
import { validate } from "../model/validate.js";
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
    const tasks = collectTasks(exports).map((each) =>
      each.isolate ? { ...each, isolate: { file: each.isolate.file ?? resolve(path) } } : each,
    );
    if (tasks.length === 0)
      throw new Error('it exports no task, such as: export const hello = task("hello", () => {})');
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
