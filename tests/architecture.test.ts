/** The rules that docs/internals/architecture.md gives for the source's shape. */
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";

const SRC = fileURLToPath(new URL("../src/", import.meta.url));

/** Each may import only from those before it. */
const LAYERS =
  "time model runtime link store runs alerts operations registry executor scheduler http node files importing crontab quartz xxl-job transactions nestjs testing cli index.ts";
const FIRING_STAGES = "cache loading planning committing requests";

const sources = new Map(
  readdirSync(SRC, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => [file.replaceAll("\\", "/"), readFileSync(SRC + file, "utf8")]),
);

/** Every import of the project's own code, static or dynamic, of types or of values. */
const imports = [...sources].flatMap(([file, text]) =>
  [...text.matchAll(/(?:from |import\(?\s*)"(\.[^"]+)\.js"/g)].map((match) => ({
    file,
    target: `${posix.join(posix.dirname(file), match[1]!)}.ts`,
  })),
);

/** The imports that point at a later part of `folder`. What `order` does not name comes last. */
function backwardImports(folder: string, order: string): string[] {
  const rank = (file: string) => {
    const index = order.split(" ").indexOf(file.slice(folder.length).split("/")[0]!);
    return index < 0 ? Infinity : index;
  };
  return imports
    .filter(({ file, target }) => file.startsWith(folder) && target.startsWith(folder) && rank(target) > rank(file))
    .map(({ file, target }) => `${file} imports ${target}`);
}

describe("imports", () => {
  it("run one way between folders", () => {
    expect(new Set([...sources.keys()].map((file) => file.split("/")[0]))).toEqual(new Set(LAYERS.split(" ")));
    expect(imports.length).toBeGreaterThan(sources.size);
    // The loader of users' tasks files hands them the whole package as "carillon", and uses none of it itself.
    expect(backwardImports("", LAYERS)).toEqual(["executor/tasks-file.ts imports index.ts"]);
  });

  it("run one way between the stages of firing", () => {
    expect(backwardImports("scheduler/firing/", FIRING_STAGES)).toEqual([]);
  });

  it("keep the cache and planning away from the database", () => {
    const pure = imports.filter(({ file }) => /^scheduler\/firing\/(cache|planning)\//.test(file));
    expect(pure.filter(({ target }) => /^store\/(session|database)\.ts$/.test(target))).toEqual([]);
  });
});

describe("SQL", () => {
  const outside = [...sources].filter(([file]) => !file.startsWith("store/"));
  const filesWith = (pattern: RegExp) => outside.filter(([, text]) => pattern.test(text)).map(([file]) => file);

  it("is written only in the store", () => {
    expect(filesWith(/"sql-template-tag"|\b(db|tx|session)\.(dialect|runner|driver)\b/)).toEqual([]);
  });

  it("is made from the table objects only in the store", () => {
    expect(filesWith(/^import (?!type )[^;]*"[^"]*\/store\/(tables|migrations\/[^"]+)\.js"/m)).toEqual([]);
  });
});
