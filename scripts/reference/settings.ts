/** Options are described once, in the comments of their interfaces, which is also what an editor shows. */
import { readFileSync } from "node:fs";
import { variablesOf } from "#built/cli/kit/environment.js";
import { createProgram } from "#built/cli/program.js";
import { isShared, leavesOf, titleOf } from "./commands.js";
import { anchorOf, blocks, code, table } from "./markdown.js";

const INTRODUCTION = `# Settings

These are the options of the library's functions, and the environment variables of the [commands](commands.md). An option
with \`?\` may be left out. A \`Duration\` is text such as \`30s\` or \`1h30m\`, or a number of milliseconds.`;

const SECTIONS = [
  [
    "Schedulers and executors",
    "executor/start-options.ts",
    "ProcessOptions",
    "`startScheduler` and `startExecutor` both take these.",
  ],
  ["startScheduler", "node/options.ts", "SchedulerOptions", ""],
  ["startExecutor", "executor/start-options.ts", "StartExecutorOptions", ""],
  ["connect, over HTTP", "http/client.ts", "ConnectOptions", ""],
  ["connect, to the store", "operations/direct.ts", "StoreClientOptions", ""],
  ["createHandler", "http/handler.ts", "HandlerOptions", ""],
  [
    "task",
    "executor/task.ts",
    "TaskOptions",
    "A task takes the fields of a [job](methods.md#job-definition), except `name`, `task`, `executor` and `initial`; those of one [trigger](methods.md#trigger), except `name`; and these.",
  ],
  ["shellTask", "executor/shell-task.ts", "ShellTaskOptions", "It takes the options of `task`, and these."],
  ["httpTask", "executor/http-task.ts", "HttpTaskOptions", "It takes the options of `task`, and these."],
] as const;

/** A member of an interface as the formatter lays it out: its comment, indentation, name, and type or opening brace. */
const MEMBER = /(?:\/\*\*((?:(?!\*\/)[^])*)\*\/\n)?^( +)(\w+\??): (?:\{|(.+);)$/gm;

function optionRows(file: string, name: string): string[][] {
  const source = readFileSync(new URL(`../../src/${file}`, import.meta.url), "utf8");
  const [body] = new RegExp(`^export interface ${name}\\b[^]*?^}`, "m").exec(source)!;
  let parent = "";
  return [...body.matchAll(MEMBER)].flatMap(([, comment, indentation, member, type]) => {
    if (type === undefined) parent = member!.replace("?", ".");
    if (type === undefined || type === "never") return [];
    if (comment === undefined) throw new Error(`${member} in ${name} needs a comment, for the page of settings`);
    const meaning = comment.replace(/\s*\n\s*\*? */g, " ").trim();
    return [[code((indentation!.length > 2 ? parent : "") + member), code(type.replace(" | undefined", "")), meaning]];
  });
}

function variableRows(): string[][] {
  const rows = new Map<string, string[]>();
  const commands = leavesOf(createProgram());
  // A variable is described by the scheduler's or the executor's flag, where it has one.
  for (const command of [...commands.filter((each) => each.name() !== "dev"), ...commands]) {
    for (const option of command.options.filter((each) => isShared(command, each))) {
      const [variable, file] = variablesOf(command, option) as [string, string?];
      const flag = `[${code(option.long!)}](commands.md${anchorOf(titleOf(command))})`;
      if (!rows.has(variable)) rows.set(variable, [code(variable), flag, file ? code(file) : ""]);
    }
  }
  return [...rows.keys()].sort().map((variable) => rows.get(variable)!);
}

export function settingsPage(): string {
  return blocks(
    INTRODUCTION,
    SECTIONS.flatMap(([heading, file, name, lead]) => [
      `## ${heading}`,
      lead,
      table(["Option", "Type", "Meaning"], optionRows(file, name)),
    ]),
    "## Environment variables",
    "These stand in for their flags in every command that has them. Any other flag's variable [names its command too](cli.md#environment-variables). The library reads only those that its options mention above.",
    table(["Variable", "Flag", "To read it from a file"], variableRows()),
  );
}
