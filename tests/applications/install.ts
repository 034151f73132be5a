/** Installs the applications' libraries, and the packed product among them. The global setup calls it once for a run. */
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../support/folder.js";
import { succeed, tempDir } from "../support/process.js";

export const APPLICATIONS = join(ROOT, "tests/applications");
export const LIBRARIES = join(APPLICATIONS, "node_modules");
/** Where applications are copied to and built. Git, the formatter and the linter all pass over this name. */
export const COPIES = join(APPLICATIONS, "dist");

const changedAt = (...path: string[]) => statSync(join(...path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));

/** By content, since a checkout gives the lock file a new time, and installing takes long. */
function librariesAreInstalled(): boolean {
  if (!existsSync(join(LIBRARIES, ".package-lock.json"))) return false;
  const installed = readJson(LIBRARIES, ".package-lock.json").packages;
  return Object.entries<{ version: string; optional?: true }>(
    readJson(APPLICATIONS, "package-lock.json").packages,
  ).every(([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version);
}

async function pack(): Promise<string> {
  // `npm test` has built everything. After `tsc` alone, the rest is older.
  if (changedAt(ROOT, "dist/cjs/index.cjs") < changedAt(ROOT, "dist/index.js"))
    await succeed(ROOT, "npm", "run", "build");
  // From a copy with no scripts: some releases of npm run `prepare` regardless, and other tests are running dist/.
  const { scripts: _, ...manifest } = readJson(ROOT, "package.json");
  const copy = tempDir();
  const alwaysPacked = readdirSync(ROOT).filter((name) => /^(README|LICENSE)/.test(name));
  for (const path of [...manifest.files, ...alwaysPacked])
    cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  writeFileSync(join(copy, "package.json"), JSON.stringify(manifest));
  return join(copy, (await succeed(copy, "npm", "pack", "--silent")).trim());
}

/** Resolves to the tarball's path. */
export async function installApplications(): Promise<string> {
  if (!librariesAreInstalled()) await succeed(APPLICATIONS, "npm", "ci", "--prefix", ".", "--ignore-scripts");
  const tarball = await pack();
  const product = join(LIBRARIES, "carillon");
  for (const folder of [product, COPIES]) rmSync(folder, { recursive: true, force: true });
  mkdirSync(COPIES);
  await succeed(COPIES, "tar", "-xzf", tarball);
  renameSync(join(COPIES, "package"), product);
  // Its dependencies are linked, as pnpm does, so that this folder's lock file need not follow the product's.
  for (const name of Object.keys(readJson(product, "package.json").dependencies)) {
    const link = join(product, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), link);
  }
  return tarball;
}

/** A new copy of an application's folder, in which "carillon" and the libraries can be imported once they are installed. */
export function copyOf(name: string): string {
  const copy = mkdtempSync(join(COPIES, `${name}-`));
  cpSync(join(APPLICATIONS, name), copy, { recursive: true });
  return copy;
}

/** The path of a library's command, such as "next". */
export const bin = (name: string): string => join(LIBRARIES, ".bin", name);
