import { type ChildProcess, spawn } from "node:child_process";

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

/** Reads a group's id, and kills that group when its input ends. A service manager signals every process of a service. */
const GUARD = 'trap "" HUP INT TERM; read group && { read rest; kill -s KILL -- "-$group"; }';

export interface GroupGuard {
  watch(child: ChildProcess): void;
  dismiss(): void;
}

/**
 * Starts a shell that kills a child's group if this process ends first, however it ends: the kernel then closes the
 * shell's input. Start it before the child. Windows needs none, as it ends a process's children with it.
 */
export function startGroupGuard(onFailure: (error: Error) => void): GroupGuard {
  const guard = OWN_GROUP.detached
    ? spawn("/bin/sh", ["-c", GUARD, "carillon-guard"], { ...OWN_GROUP, env: {}, stdio: ["pipe", "ignore", "ignore"] })
    : undefined;
  guard?.on("error", onFailure).stdin?.on("error", () => {});
  return {
    watch: ({ pid }) => pid !== undefined && guard?.stdin?.write(`${pid}\n`),
    dismiss: () => guard?.pid !== undefined && guard.kill("SIGKILL"),
  };
}
