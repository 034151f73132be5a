import type { Command, Option } from "commander";
import { pathOf, variablesOf } from "#built/cli/kit/environment.js";
import { createProgram } from "#built/cli/program.js";
import { anchorOf, blocks, capitalise, code, table } from "./markdown.js";

const INTRODUCTION = `# Commands

These are all the commands, with their flags. \`carillon help COMMAND\` adds examples, and
[Command line](cli.md) tells how commands find a scheduler, what they print and how they read
[environment variables](cli.md#environment-variables).`;

/** The commands that do something, as against the nouns that hold them. */
export function leavesOf(command: Command): Command[] {
  return command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command];
}

export const titleOf = (command: Command): string => pathOf(command).join(" ");

function flagRow(option: Option): string[] {
  const choices = option.argChoices ? `: ${option.argChoices.map(code).join(", ")}` : "";
  const preset = option.defaultValue === undefined ? "" : ` (default: ${String(option.defaultValue)})`;
  return [code(option.flags), capitalise(option.description) + choices + preset];
}

const flagTable = (options: Option[]): string =>
  options.length > 0 ? table(["Flag", "Meaning"], options.map(flagRow)) : "";

/** Whether a flag's variable has no command in its name. */
export function isShared(command: Command, option: Option): boolean {
  return variablesOf(command, option)[0] === `CARILLON_${option.name().replaceAll("-", "_").toUpperCase()}`;
}

export function commandsPage(): string {
  const program = createProgram();
  const commands = leavesOf(program);
  const textOf = (option: Option): string => flagRow(option).join();
  const common = commands
    .find((command) => titleOf(command) === "jobs list")!
    .options.filter((option) => ["url", "token", "ca", "json"].includes(option.name()));
  const describe = (command: Command): string => {
    const own = command.options.filter((option) => !common.map(textOf).includes(textOf(option)));
    const hasAll = command.options.length - own.length === common.length;
    const usage = `carillon ${titleOf(command)} ${command.usage()}`.replace(" [options]", "").trim();
    return blocks(
      `## ${titleOf(command)}`,
      `${code(usage)}: ${command.description()}.${hasAll ? " It takes the [common flags](#common-flags)." : ""}`,
      flagTable((hasAll ? own : command.options).filter((option) => !option.hidden)),
    );
  };
  const overview = program.commands.map((noun) => [
    leavesOf(noun)
      .map((leaf, i) => `[${i === 0 ? titleOf(leaf) : leaf.name()}](${anchorOf(titleOf(leaf))})`)
      .join(", "),
    capitalise(noun.description()),
  ]);
  return blocks(
    INTRODUCTION,
    table(["Command", "Purpose"], overview),
    "## Common flags",
    "The commands that call a scheduler take these.",
    flagTable(common),
    commands.map(describe),
  );
}
