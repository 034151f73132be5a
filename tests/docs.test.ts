import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { transformWithOxc } from "vite";
import { afterAll, describe, expect, it } from "vitest";
import { createProgram } from "../src/cli/program.js";
import { parseCommandsFile } from "../src/files/commands-file.js";
import { parseJobsFile } from "../src/files/index.js";
import { folderWith, ROOT } from "./support/folder.js";
import { codeBlocks, proseOf } from "./support/markdown.js";
import { killProcesses, startNode } from "./support/process.js";

const pages = [
  "README.md",
  "README.zh-CN.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" }).flatMap((name) =>
    name.endsWith(".md") ? `docs/${name}` : [],
  ),
];
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const program = createProgram();
/** Its examples are checked to be those of the English page, so they need not run twice. */
const isTranslation = (page: string) => page.endsWith(".zh-CN.md");

afterAll(killProcesses);

/** Runs a program in an empty folder where "carillon" and this checkout's libraries are installed. */
async function run(source: string) {
  // Compiled here, since starting a compiler in each program costs more than most of them do.
  const { code } = await transformWithOxc(source, "example.ts", { target: "node20" });
  const cwd = folderWith({ "app/example.mjs": code });
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  mkdirSync(join(cwd, "app/node_modules"));
  symlinkSync(ROOT, join(cwd, "app/node_modules/carillon"));
  return startNode(["example.mjs"], { cwd: join(cwd, "app"), input: "" }).exited;
}

function anchorsOf(markdown: string): string[] {
  return [...proseOf(markdown).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
}

function isBroken(page: string, link: string): boolean {
  const [path, anchor] = link.split("#");
  const target = path === "" ? page : join(dirname(page), path);
  if (!existsSync(join(ROOT, target))) return true;
  return anchor !== undefined && target.endsWith(".md") && !anchorsOf(read(target)).includes(anchor);
}

/** What follows `carillon` in each command of a page's shell blocks and inline code. */
function commandLines(markdown: string): string[] {
  const blocks = codeBlocks(markdown).flatMap(({ info, code }) => (/^(sh|bash|console)/.test(info) ? code : []));
  const inline = [...proseOf(markdown).matchAll(/`([^`]+)`/g)].map(([, code]) => code.replaceAll("\n", " "));
  return [...blocks, ...inline].flatMap(commandsIn);
}

function commandsIn(script: string): string[] {
  const bare = script.replaceAll("\\\n", " ").replace(/"[^"\n]*"|'[^'\n]*'/g, "TEXT");
  return [...bare.matchAll(/(?:^|\$\(|[|&] )[$ ]*(?:\w+=\S* )*(?:npx )?carillon +([^\n|>#)&;]+)/gm)].map(([, rest]) =>
    rest.trim(),
  );
}

/** The first word of a command line that the command does not know. */
function unknownWord(line: string): string | undefined {
  const words = line.replace(/[[\]]/g, "").split(/\s+/);
  if (words[0] === "help") return undefined;
  let command: Command = program;
  while (command.commands.length > 0 && words.length > 0) {
    const name = words[0].startsWith("-") ? "list" : words.shift();
    const next = command.commands.find((each) => each.name() === name);
    if (!next)
      return /^(…|\.\.\.|[A-Z]+)$/.test(name!) || words[0] === "--help" || words[0] === "--version" ? undefined : name;
    command = next;
  }
  const known = ["--help", ...command.options.flatMap(({ long, short }) => [long, short])];
  return words.find((word) => /^--?[a-z]/.test(word) && !known.includes(word.split("=")[0]));
}

describe.each(pages)("%s", (page) => {
  const markdown = read(page);
  for (const { info, code, line } of codeBlocks(markdown)) {
    if (info === "yaml") {
      it(`has a valid jobs file at line ${line}`, () => expect(() => parseJobsFile("jobs.yaml", code)).not.toThrow());
    } else if (info === "yaml commands") {
      it(`has a valid commands file at line ${line}`, () =>
        expect(() => parseCommandsFile("commands.yaml", code)).not.toThrow());
    } else if (/^\w+ from /.test(info)) {
      const path = `tests/applications/${info.split(" ").at(-1)}`;
      it(`shows at line ${line} only lines of ${path}`, () => {
        const tested = read(path).split("\n");
        expect(code.split("\n").filter((each) => !each.startsWith("//") && !tested.includes(each))).toEqual([]);
      });
    } else if (info === "ts" && !isTranslation(page)) {
      it(`has a program at line ${line} that runs to its end`, async () => {
        const { code: exitCode, output } = await run(code);
        expect(exitCode, output).toBe(0);
      });
    }
  }

  it("links only to what exists", () => {
    const links = [...proseOf(markdown).matchAll(/\]\((?![a-z]+:)([^)\s]+)\)/g)].map(([, link]) => link);
    expect(links.filter((link) => isBroken(page, link))).toEqual([]);
  });

  it("uses only commands and flags that exist", () => {
    expect(commandLines(markdown).filter(unknownWord)).toEqual([]);
  });
});

it.each(pages.filter(isTranslation))("has the English page's examples in %s", (translation) => {
  const examples = (page: string) => codeBlocks(read(page)).map(({ info, code }) => ({ info, code }));
  expect(examples(translation)).toEqual(examples(translation.replace(".zh-CN", "")));
});

it("lists every page in the manual's index", () => {
  const index = read("docs/README.md");
  const paths = pages.flatMap((page) => page.match(/^docs\/(.+\/.+)/)?.[1] ?? []);
  expect(paths.filter((path) => !index.includes(`](${path})`))).toEqual([]);
});

it("finds only real commands and flags among the examples in help", () => {
  const examples = (command: Command): string[] => {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const own = commandsIn(help.split("Examples:")[1] ?? "");
    if (command.commands.length === 0) expect(own, `examples of ${command.name()}`).not.toEqual([]);
    return [...own, ...command.commands.flatMap(examples)];
  };
  expect(examples(createProgram()).filter(unknownWord)).toEqual([]);
});

it("would notice a page that is wrong", async () => {
  const page =
    "Use `carillon jobs lst`.\n```sh\nX=1 npx carillon apply a.yaml \\\n  --purge\ncarillon runs --json | head -1\n```";
  expect(commandLines(page).map(unknownWord)).toEqual(["--purge", undefined, "lst"]);
  expect(
    ["nothing.md", "cli.md#nothing", "cli.md#scripts"].map((link) => isBroken("docs/reference/api.md", link)),
  ).toEqual([true, true, false]);
  expect((await run('import { task } from "carillon";\nawait Promise.reject(task.name as string);')).code).toBe(1);
});
