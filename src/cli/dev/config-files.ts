/** The files that decide what an import in a tasks file means. */
import { readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parse } from "jsonc-parser";

/** The files that it extends by their path. One that is named as a package is in `node_modules`, which is not watched. */
function basesOf(file: string): string[] {
  try {
    const { extends: bases = [] } = parse(readFileSync(file, "utf8")) as { extends?: string | string[] };
    const paths = [bases].flat().filter((base) => base.startsWith("."));
    return paths.map((path) => resolve(dirname(file), path.endsWith(".json") ? path : `${path}.json`));
  } catch {
    // It is missing or broken, and is read again when it changes.
    return [];
  }
}

function placesAbove(folder: string): string[] {
  return [join(folder, "tsconfig.json"), ...(dirname(folder) === folder ? [] : placesAbove(dirname(folder)))];
}

/** Every place where a tsconfig.json would apply to the folder, and all that those extend. */
export function configFiles(folder: string): string[] {
  const files = new Set(placesAbove(folder));
  for (const file of files) for (const base of basesOf(file)) files.add(base);
  return [...files];
}
