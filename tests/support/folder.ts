import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { tempDir } from "./cleanup.js";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));

/** A new folder that holds these files. */
export function folderWith(files: Record<string, string> = {}): string {
  const folder = tempDir();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
