import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { referencePages } from "../scripts/reference/pages.js";
import { ROOT } from "./support/folder.js";

describe.each(referencePages())("%s", (path, text) => {
  it("says what the source says", () => {
    expect(readFileSync(join(ROOT, path), "utf8"), "It is out of date; run `npm run reference`").toBe(text);
  });

  it("gives the meaning of every field, flag and option", () => {
    const tables = text.split("\n\n").filter((block) => /^\|.* Meaning \|\n/.test(block));
    expect(tables.flatMap((table) => table.split("\n")).filter((row) => row.endsWith("|  |"))).toEqual([]);
  });
});
