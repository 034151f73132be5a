import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Transaction } from "../../src/index.js";
import { ROOT } from "../support/folder.js";
import { succeed } from "../support/process.js";
import { bin } from "./install.js";

const PROVIDERS = ["postgresql", "mysql"];

const schemaFor = (provider: string) => `
generator client {
  provider = "prisma-client"
  output = "generated/${provider}"
  moduleFormat = "esm"
  importFileExtension = "js"
}
datasource db {
  provider = "${provider}"
}
model orders {
  id Int @id
}`;

/** What can be said of `Orm` in orms/orms.ts before that has been compiled. */
export interface BuiltOrm {
  transact(work: (adapt: () => Transaction) => Promise<unknown>): Promise<unknown>;
  close(): Promise<void>;
}

/** Compiles a copy of the application `orms`, and loads it. */
export async function buildOrms(
  app: string,
): Promise<Record<string, (url: string, kind: string) => BuiltOrm | Promise<BuiltOrm>>> {
  for (const each of PROVIDERS) writeFileSync(join(app, `${each}.prisma`), schemaFor(each));
  await Promise.all(PROVIDERS.map((each) => succeed(app, bin("prisma"), "generate", "--schema", `${each}.prisma`)));
  // Vitest leaves what is in node_modules to Node.
  const built = join(app, "node_modules/built");
  const flags = "--ignoreConfig --strict --skipLibCheck --module nodenext --target es2023 --types node".split(" ");
  await succeed(app, join(ROOT, "node_modules/.bin/tsc"), ...flags, "--outDir", built, "orms.ts", "types.ts");
  cpSync(join(app, "package.json"), join(built, "package.json"));
  return (await import(pathToFileURL(join(built, "orms.js")).href)).ORMS;
}
