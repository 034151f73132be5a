/** Takes a safeguard out of a copy of the build, to show that the checker notices. */
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { tempDir } from "../tests/support/cleanup.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const DIST = join(ROOT, "dist");

interface Patch {
  /** Below dist/. */
  file: string;
  from: string;
  to: string;
}

export const SAFEGUARDS = {
  epochs: {
    file: "executor/dispatch-table.js",
    from: "if (dispatch.epoch !== shard.epoch || link !== shard.link)",
    to: "if (false)",
  },
  deduplication: { file: "executor/dispatch-table.js", from: "if (remembered)", to: "if (false)" },
  "shared-limits": { file: "scheduler/firing/committing/limits.js", from: "take.uses.find(", to: "[].find(" },
  replacements: { file: "scheduler/firing/committing/outdated.js", from: "runs.filter(mayBeReplaced)", to: "[]" },
  journal: { file: "scheduler/firing/loading/journal.js", from: "own.length > 0", to: "false" },
  "stored-state": { file: "scheduler/firing/planning/results.js", from: "batch.savedStates.add(job);", to: "" },
} satisfies Record<string, Patch>;

/** The file's text with the patch. Throws unless the patch fits in exactly one place. */
export function patched({ file, from, to }: Patch): string {
  const parts = readFileSync(join(DIST, file), "utf8").split(from);
  if (parts.length !== 2)
    throw new Error(`dist/${file} has \`${from}\` ${parts.length - 1} times, not once; update chaos/sabotage.ts`);
  return parts.join(to);
}

/** Returns the copy's dist folder. */
export function buildWithout(safeguard: keyof typeof SAFEGUARDS): string {
  const patch = SAFEGUARDS[safeguard];
  const text = patched(patch);
  const copy = tempDir();
  for (const name of ["dist", "package.json"]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  writeFileSync(join(copy, "dist", patch.file), text);
  return join(copy, "dist");
}
