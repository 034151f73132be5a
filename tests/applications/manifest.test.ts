import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, it } from "vitest";
import { VERSION } from "../../src/runtime/version.js";
import { ROOT } from "../support/folder.js";
import { proseOf } from "../support/markdown.js";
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

it("has every file that its pages link to", { timeout: INSTALL_TIME }, async () => {
  const listing = await succeed(APPLICATIONS, "tar", "-tzf", await packedProduct());
  const packed = listing
    .trim()
    .replace(/^package\//gm, "")
    .split("\n");
  const links = packed
    .filter((file) => file.endsWith(".md") && !file.startsWith("dist/"))
    .flatMap((page) =>
      [...proseOf(readFileSync(join(ROOT, page), "utf8")).matchAll(/(?:\]\(|src=")(?![a-z]+:)([^)"\s#]+)/g)].map(
        ([, link]) => ({ page, target: posix.join(posix.dirname(page), link) }),
      ),
    );
  const isPacked = (target: string) =>
    packed.some((file) => file === target || file.startsWith(posix.join(target, "/")));
  expect(links.map(({ target }) => target)).toContain("deploy/Dockerfile");
  expect(links.filter(({ target }) => !isPacked(target))).toEqual([]);
});
