import { expect, it } from "vitest";
import { VERSION } from "../../src/runtime/version.js";
import { succeed } from "../support/process.js";
import { APPLICATIONS } from "./install.js";
import { bin, INSTALL_TIME, packedProduct } from "./kit.js";

it("passes publint", { timeout: INSTALL_TIME }, async () => {
  expect(await succeed(APPLICATIONS, bin("publint"), "--strict", await packedProduct())).toContain(VERSION);
});

it("has the right types for every way of resolving it", { timeout: INSTALL_TIME }, async () => {
  const flags = ["--no-definitely-typed", "--exclude-entrypoints", "jobs.schema.json"];
  expect(await succeed(APPLICATIONS, bin("attw"), await packedProduct(), ...flags)).toContain("No problems found");
});
