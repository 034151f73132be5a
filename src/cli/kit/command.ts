import { type Command, InvalidArgumentError } from "commander";
import { CarillonError } from "../../model/errors.js";
import { suggest } from "../../model/validate.js";

export function withExamples(command: Command, examples: string[]): Command {
  return command.addHelpText("after", `\nExamples:\n${examples.map((line) => `  ${line}`).join("\n")}`);
}

/** `usage` is the name and any arguments, as in `get <job>`. */
export function addCommand(parent: Command, usage: string, description: string, examples: string[]): Command {
  return withExamples(parent.command(usage, { isDefault: usage === "list" }).description(description), examples);
}

/** A noun that has verbs. On its own it means its verb `list`. */
export function addNoun(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .hook("preSubcommand", ({ args: [word], commands }) => {
      const verbs = commands.map((verb) => verb.name());
      if (word === undefined || word.startsWith("-") || [...verbs, "help"].includes(word)) return;
      const hint = suggest(word, verbs) || `; it has ${verbs.join(", ")}`;
      throw new CarillonError("invalid", `"carillon ${name}" has no command "${word}"${hint}`);
    });
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text.trim())) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

/** For a flag that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** For a flag that takes several words, repeated or separated by commas. */
export function words(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(",").map((word) => word.trim())];
}

/** The value of --data, or of another flag that takes JSON. It is read in the command's action, so that the parser is loaded only if it is needed. */
export async function readData(
  text: string | undefined,
  flag = "--data",
  example = '{"region": "east"}',
): Promise<unknown> {
  if (text === undefined) return undefined;
  const { readJson } = await import("../../model/json-reader.js");
  try {
    return readJson(text);
  } catch (error) {
    const fault = error instanceof CarillonError ? error.message : `must be JSON, such as '${example}'`;
    throw new CarillonError("invalid", `${flag}: ${fault}`);
  }
}
