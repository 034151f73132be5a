import { statSync } from "node:fs";
import { glob } from "tinyglobby";

function versionOf(path: string): string | undefined {
  try {
    const { ino, size, mtimeMs } = statSync(path);
    return `${ino} ${size} ${mtimeMs}`;
  } catch {
    return undefined;
  }
}

/** Files are polled, which also works on a container's mounts and with editors that save by renaming. */
export class WatchedFiles {
  private readonly versions = new Map<string, string | undefined>();

  /** A file may be missing. One that is already watched keeps the version that was last seen. */
  add(paths: string[]): void {
    for (const path of paths) if (!this.versions.has(path)) this.versions.set(path, versionOf(path));
  }

  /** Adds files, and returns those that are new to it. */
  takeNew(paths: string[]): string[] {
    const added = paths.filter((path) => !this.versions.has(path));
    this.add(added);
    return added;
  }

  /** Those that have changed since they were added, or since the last call. */
  takeChanged(): string[] {
    return [...this.versions].flatMap(([path, seen]) => {
      const version = versionOf(path);
      this.versions.set(path, version);
      return version === seen ? [] : path;
    });
  }
}

/** Whatever a module might import from a folder. */
export function findModules(folder: string): Promise<string[]> {
  const options = { cwd: folder, absolute: true, deep: 8, followSymbolicLinks: false, ignore: ["**/node_modules/**"] };
  return glob("**/*.{ts,mts,cts,js,mjs,cjs,json}", options);
}
