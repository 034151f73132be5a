/** Other tests run the English pages' examples, so the same examples in a Chinese page are tested too. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT } from "./support/folder.js";
import { codeBlocks } from "./support/markdown.js";

const examplesOf = (page: string) =>
  codeBlocks(readFileSync(join(ROOT, "docs/moving", page), "utf8")).map(({ info, code }) => ({ info, code }));

it.each(["quartz", "xxl-job"])("has the same examples in the Chinese page on %s", (name) => {
  const english = examplesOf(`${name}.md`);
  expect(english).not.toEqual([]);
  expect(examplesOf(`${name}.zh-CN.md`)).toEqual(english);
});
