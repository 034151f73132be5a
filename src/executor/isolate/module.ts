/** Which module a child process loads to find an isolated task. It is always named, by the task or by its tasks file. */
import { realpathSync } from "node:fs";
import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import type { Task } from "../task.js";

// Global, because the module may import another copy of the package than the one that loads it.
const shared = globalThis as { [key: symbol]: unknown };
const CHILD_MODULE = Symbol.for("carillon.isolatedModule");

const REMEDY = "export the task from a module that starts nothing, and give it `isolate: import.meta.url` there";

export const isolateSchema = z.custom<boolean | string>(
  (value) =>
    typeof value === "boolean" || (typeof value === "string" && (value.startsWith("file:") || isAbsolute(value))),
  "must be true, or the module that exports the task: import.meta.url, or __filename in CommonJS",
);

export function isolationOf(isolate: boolean | string | undefined): Task["isolate"] {
  if (typeof isolate !== "string") return isolate ? { file: undefined } : undefined;
  return { file: isAbsolute(isolate) ? isolate : fileURLToPath(isolate) };
}

/** Refuses an isolated task that a child process could not load, or only by running the whole program again. */
export function checkIsolation({ name, isolate }: Task): void {
  if (!isolate) return;
  const refuse = (fault: string): never => {
    throw new CarillonError("invalid", `The isolated task "${name}" ${fault}; ${REMEDY}`);
  };
  if (isolate.file === undefined) return refuse("has `isolate: true`, which works only in a tasks file");
  const file = realPathOf(isolate.file) ?? refuse(`names ${isolate.file}, which does not exist`);
  if (file !== realPathOf(process.argv[1] ?? "")) return;
  refuse("is in the program's main file, which would run again (in a bundle, it needs an entry point of its own)");
}

function realPathOf(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

export function markAsChild(file: string): void {
  shared[CHILD_MODULE] = file;
}

/** Otherwise each child would become an executor, and start children of its own. */
export function refuseToStartInChild(): void {
  const file = shared[CHILD_MODULE] as string | undefined;
  if (file === undefined) return;
  throw new CarillonError(
    "invalid",
    `${file} starts an executor or scheduler in an isolated task's process; ${REMEDY}`,
  );
}
