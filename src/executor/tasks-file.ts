import { stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { createJiti, type Jiti } from "jiti";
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

/** Runs a TypeScript or JavaScript module, in which "carillon" is the package that is running, and tsconfig's `paths` hold. */
export async function importModule(path: string): Promise<Record<string, unknown>> {
  const file = resolve(path);
  const options = {
    virtualModules: { carillon: await import("../index.js") },
    // The cache would sit in a temporary folder where any user could plant code.
    fsCache: false,
    interopDefault: true,
    sourceMaps: true,
  };
  let jiti: Jiti;
  try {
    jiti = createJiti(import.meta.url, { ...options, tsconfigPaths: dirname(file) });
  } catch (fault) {
    // In production a tsconfig.json often extends a package that is not installed. That matters only if it is needed.
    return createJiti(import.meta.url, options)
      .import<Record<string, unknown>>(file)
      .catch((error: unknown) => {
        throw new Error(`${messageOf(error).trim()}\nIts tsconfig.json could not be read: ${messageOf(fault)}`);
      });
  }
  return jiti.import(file);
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
