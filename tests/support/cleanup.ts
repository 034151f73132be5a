import { spawn } from "node:child_process";
import { chmodSync, mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Runs a shell script once this process has ended, and returns a function that calls it off. Exit handlers miss
 * kill -9, so a shell waits instead for the pipe from this process to close.
 */
export function afterThisProcess(script: string, ...args: string[]): () => void {
  const guard = spawn("/bin/sh", ["-c", `read _ || { ${script}; }`, "guard", ...args], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  guard.unref();
  (guard.stdin as Socket).unref().on("error", () => {});
  return () => void guard.stdin.end("\n");
}

let root: string | undefined;

/** A new empty folder, removed when this process ends. */
export function tempDir(): string {
  if (!root) {
    root = mkdtempSync(join(tmpdir(), "carillon-"));
    // Servers that run as another user must be able to pass through.
    chmodSync(root, 0o711);
    // Twice, because a child that is being killed at the same moment may still write.
    afterThisProcess('rm -rf "$1"; sleep 2; rm -rf "$1"', root);
  }
  return mkdtempSync(join(root, "t"));
}
