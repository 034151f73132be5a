import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { ROOT } from "../support/folder.js";
import { succeed } from "../support/process.js";
import { bin, copyApplication, INSTALL_TIME } from "./kit.js";

let cwd: string;

beforeAll(async () => void (cwd = await copyApplication("commonjs")), INSTALL_TIME);

it("compiles for node16 with the libraries' types checked, and runs beside a second copy", async () => {
  const flags = "--ignoreConfig --strict --module node16 --target es2023 --types node".split(" ");
  await succeed(cwd, join(ROOT, "node_modules/.bin/tsc"), ...flags, "service.ts");
  // As on the releases of Node that cannot require an ES module.
  expect(await succeed(cwd, process.execPath, "--no-experimental-require-module", "service.js")).toBe("Done.\n");
});

it("passes under Jest with no settings, and with its fake timers", async () => {
  const report = await succeed(cwd, process.execPath, bin("jest"), "--json", "--no-cache");
  expect(JSON.parse(report)).toMatchObject({ numPassedTests: 1 });
});
