/** The built modules that run on other threads and in other processes. They come from the disk, or in a bundle from their embedded copies. */
import { type ChildProcess, fork, type ForkOptions } from "node:child_process";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { embedded, location } from "./embedded.js";

/** Finds packages from wherever this code is. A bundler does not follow it, so it suits one that has a binary. */
export const requireInstalled = createRequire(location);

function findOnDisk(path: string): string | undefined {
  try {
    return requireInstalled.resolve(`#built/${path}`);
  } catch {
    return undefined;
  }
}

/** A module that can be sent to another thread or process. */
export type Script = { url: string } | { source: string; location: string };

/** The text of a function that runs a `Script` where it was sent, and gives its exports or a promise of them. */
export const RUN_SCRIPT = `(({ url, source, location }) => {
  if (url) return import(url);
  const exports = {};
  new Function("require", "exports", "__filename", source)(require("node:module").createRequire(location), exports, location);
  return exports;
})`;

/** `path`, here and below, is relative to dist/. */
export function findScript(path: string): Script {
  const file = findOnDisk(path);
  if (file) return { url: pathToFileURL(file).href };
  const source = embedded.get(path)?.();
  if (source !== undefined) return { source, location };
  throw new Error(`Carillon's file ${path} is missing. A bundler must use the export condition "module" or "require"`);
}

export function startThread(path: string, workerData: unknown): Worker {
  const script = findScript(path);
  // The parent's own flags, such as --input-type or a loader, mean nothing to the script.
  const options = { workerData, execArgv: [] };
  if ("url" in script) return new Worker(new URL(script.url), options);
  return new Worker(`${RUN_SCRIPT}(${JSON.stringify(script)})`, { ...options, eval: true });
}

export function startProcess(path: string, args: string[], options: ForkOptions): ChildProcess {
  const script = findScript(path);
  if ("url" in script) return fork(new URL(script.url), args, { ...options, execArgv: [] });
  // The source is too long for an argument, so it is the first message.
  const child = fork(path, args, { ...options, execArgv: ["-e", `process.once("message", ${RUN_SCRIPT})`] });
  if (child.connected) child.send(script, () => {});
  return child;
}
