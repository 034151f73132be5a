/** How a child process finds a task again: it loads the module that defined the task, and watches the definitions. */
import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import type { Task } from "../task.js";

export interface Loading {
  defined(task: Task): void;
  /** The module is a program, and has come to the point of starting. */
  started(context: unknown): void;
}

// Global, because the module may import another copy of the package than the one that loads it.
const shared = globalThis as { [key: symbol]: unknown };
const LOADING = Symbol.for("carillon.loading");
const TASKS_FILES = Symbol.for("carillon.tasksFiles");

/** The tasks file that a task was loaded from, which is a better way to it than the module that defined it. */
export const tasksFiles = (shared[TASKS_FILES] ??= new WeakMap()) as WeakMap<Task, string>;

/** Set only in a child process, and only while it loads the module. */
export function loading(): Loading | undefined {
  return shared[LOADING] as Loading | undefined;
}

export function setLoading(watcher: Loading | undefined): void {
  shared[LOADING] = watcher;
}

/** A program that defines an isolated task is run again in the child process, where it must go no further than this. */
export async function haltIfIsolated(context: unknown): Promise<void> {
  const watcher = loading();
  if (watcher) await new Promise(() => watcher.started(context));
}

const MODULE_LOADER = /^node:|[\\/]node_modules[\\/](jiti|vitest|@vitest)[\\/]/;

/** The module whose top-level code is running: the outermost caller, since helpers may call `task` for it. */
export function definingModule(): string | undefined {
  const original = Object.getOwnPropertyDescriptors(Error);
  let sites: NodeJS.CallSite[];
  try {
    Error.stackTraceLimit = 100;
    Error.prepareStackTrace = (_error, callSites) => callSites;
    sites = new Error().stack as unknown as NodeJS.CallSite[];
  } finally {
    Error.stackTraceLimit = original.stackTraceLimit.value!;
    Error.prepareStackTrace = original.prepareStackTrace?.value as typeof Error.prepareStackTrace;
  }
  const files = sites.flatMap((site) => (site.isAsync() ? [] : site.getFileName() || []));
  const loader = files.findIndex((file) => MODULE_LOADER.test(file));
  const file = files.at(loader < 0 ? -1 : loader - 1) ?? "";
  const path = file.startsWith("file:") ? fileURLToPath(file) : file;
  return isAbsolute(path) ? path : undefined;
}
