import { expect, test } from "vitest";
import { folderWith } from "../support/folder.js";
import { startNode } from "../support/process.js";

const MODULE = new URL("../../dist/executor/tasks-file.js", import.meta.url).href;

/** In a process of its own, since the test runner has its own way with modules. */
async function load(name: string, files: Record<string, string>) {
  const cwd = folderWith(files);
  const script = `import { loadTasksFile } from "${MODULE}";
    await loadTasksFile("${name}").then(
      ({ tasks, middleware, context }) => console.log(tasks.map((t) => t.name).join(), middleware.length, context),
      (error) => console.log(error.name, error.message));`;
  return (await startNode(["--input-type=module", "-e", script], { cwd }).exited).output.trim();
}

const ESM = `import { task } from "carillon";
  export const a = task("a", () => {}); export const middleware = [(run, next) => next()]; export const context = 7;`;
const CJS = `const { task } = require("carillon");
  module.exports = { a: task("a", () => {}), middleware: (run, next) => next(), context: 7 };`;

test.each([
  ["tasks.ts", { "tasks.ts": `\uFEFFenum Kind { One }\r\n${ESM}\nawait 0; export default a;` }],
  ["tasks.mjs", { "tasks.mjs": ESM }],
  ["tasks.js", { "tasks.js": `export * from "./inner.js";`, "inner.js": ESM, "package.json": '{"type":"module"}' }],
  ["index.ts", { "index.ts": `export * from "./inner.js";`, "inner.ts": ESM }],
  ["tasks.cjs", { "tasks.cjs": CJS }],
  ["plain.js", { "plain.js": CJS }],
])("loads %s where the package is not installed", async (name, files) => expect(await load(name, files)).toBe("a 1 7"));

test.each([
  [undefined, /no such file/],
  ["export const = 1", /Unexpected token[^]*tasks\.ts:1/],
  ["export const a = 1", /exports no task/],
  [`${ESM} export const b = task("a", () => {});`, /Two tasks are named "a"/],
  ['import "not-installed";', /Cannot find module 'not-installed'/],
])("explains what is wrong with %j", async (text, message) => {
  const output = await load("tasks.ts", text === undefined ? {} : { "tasks.ts": text });
  expect(output).toMatch(/^CarillonError Cannot load the tasks file tasks.ts: /);
  expect(output).toMatch(message);
});

const ALIASED = {
  "app/src/tasks.ts": 'export * from "@/one.js";',
  "app/lib/one.ts": 'export * from "two";',
  "app/lib/2.ts": ESM,
};

test("follows the paths of the tsconfig.json nearest to the file, and of what that extends", async () => {
  const files = {
    ...ALIASED,
    "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./wrong/*"] } } }',
    "app/tsconfig.json": '\uFEFF{\r\n  // shared\r\n  "extends": "./base.json",\r\n}',
    "app/base.json": '{ "compilerOptions": { "paths": { "@/*": ["./lib/*"], "two": ["./lib/2.ts"] } } }',
  };
  expect(await load("app/src/tasks.ts", files)).toBe("a 1 7");
});

test("minds a tsconfig.json that cannot be read only if loading fails", async () => {
  const files = { ...ALIASED, "tsconfig.json": '{ "extends": "@tsconfig/not-installed" }' };
  expect(await load("app/lib/2.ts", files)).toBe("a 1 7");
  expect(await load("app/src/tasks.ts", files)).toMatch(
    /'@\/one.js'[^]*tsconfig.json could not be read.*not-installed/,
  );
});
