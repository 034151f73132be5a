import type { ChildProcess } from "node:child_process";

/** Spawn options that give a child a process group of its own, where there is such a thing. */
export const OWN_GROUP = { detached: process.platform !== "win32" };

/** Signals a child that was spawned with `OWN_GROUP`, and everything that it has started. */
export function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (OWN_GROUP.detached && child.pid !== undefined) process.kill(-child.pid, signal);
    else child.kill(signal);
  } catch {
    // The group has already ended.
  }
}

export function describeExit(code: number | null, signal: NodeJS.Signals | null): string {
  return signal ? `was ended by ${signal}` : `exited with code ${code}`;
}
