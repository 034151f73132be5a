/** Takes a safeguard out of a copy of the build, to show that the checker notices. */
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { tempDir } from "../tests/support/cleanup.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const DIST = join(ROOT, "dist");

/** For each safeguard, the condition in the executor's dispatch table that is made false. */
export const SAFEGUARDS = {
  epochs: "dispatch.epoch !== shard.epoch || link.nodeId !== shard.nodeId",
  deduplication: "remembered",
};

/** Returns the copy's dist folder. */
export function buildWithout(safeguard: keyof typeof SAFEGUARDS): string {
  const copy = tempDir();
  for (const name of ["dist", "package.json"]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const table = join(copy, "dist/executor/dispatch-table.js");
  const test = `if (${SAFEGUARDS[safeguard]})`;
  const parts = readFileSync(table, "utf8").split(test);
  if (parts.length !== 2) throw new Error(`the executor's dispatch table does not have exactly one \`${test}\``);
  writeFileSync(table, parts.join("if (false)"));
  return join(copy, "dist");
}
