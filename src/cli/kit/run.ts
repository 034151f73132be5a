/** What every command has in common: the environment, error messages, exit codes and the way out. */
import { type Command, CommanderError, Help } from "commander";
import { CarillonError, formatPath, messageOf } from "../../model/errors.js";
import { readEnvironment, variablesOf } from "./environment.js";
import { note } from "./output.js";

export const EXIT = { failed: 1, invalid: 2 } as const;

let onOutputClosed = (): void => process.exit();

/** A command ends quietly when its reader goes away, as `head` does, unless it says otherwise here. */
export function whenOutputCloses(react: () => void): void {
  onOutputClosed = react;
}

/** Commands that are added afterwards inherit all this. */
export function configure(program: Command): Command {
  return program
    .exitOverride()
    .enablePositionalOptions()
    .configureOutput({
      // A misspelt `--secret=…` would be repeated with its value.
      outputError: (text) => note(text.replace(/(unknown option '[^=']*)=.*'/s, "$1'").trimEnd()),
    })
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage()}`.replace(/ \[(options|command)\]/g, ""),
      visibleOptions: (command) =>
        new Help().visibleOptions(command).map((option) => {
          const envVar = variablesOf(command, option).join(" or ") || undefined;
          return Object.assign(Object.create(option) as typeof option, { envVar });
        }),
    })
    .hook("preAction", (_program, command) => readEnvironment(command));
}

/** The library names its options; here they are flags, or the variables that stood in for them. */
function inFlagTerms({ message, issues }: CarillonError, command: Command | undefined): string {
  const lines = message.split("\n");
  issues.forEach(({ path, message: fault }, i) => {
    const option = command?.options.find((each) => each.attributeName() === path.findLast(isKey));
    if (!option || lines[i] !== `${formatPath(path)}: ${fault}`) return;
    const fromEnvironment = command!.getOptionValueSource(option.attributeName()) === "env";
    lines[i] = `${fromEnvironment ? variablesOf(command!, option)[0] : option.long}: ${fault}`;
  });
  return lines.join("\n");
}

const isKey = (step: string | number): boolean => typeof step === "string";

function report(error: unknown, command: Command | undefined): number {
  // Commander has had its say already.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.invalid;
  const known = error instanceof CarillonError;
  note(`error: ${known ? inFlagTerms(error, command) : messageOf(error)}`);
  if (process.env.CARILLON_LOG_LEVEL === "debug" && error instanceof Error) note(error.stack ?? "");
  return known && error.code === "invalid" ? EXIT.invalid : EXIT.failed;
}

/** Commander's `help` reads only one word, so `help runs schedule` is put to the noun, as `runs help schedule`. */
function withHelpAtNoun(program: Command, words: string[]): string[] {
  const [first, name, verb] = words;
  const noun = program.commands.find((each) => each.name() === name);
  return first === "help" && noun?.commands.some((each) => each.name() === verb) ? [name!, first, verb!] : words;
}

/** Runs the command and ends the process, whatever timers a task has left, once all output has been taken. */
export async function runProgram(program: Command): Promise<never> {
  let running: Command | undefined;
  program.hook("preAction", (_program, command) => void (running = command));
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE")
      process.exitCode = report(new Error(`Cannot write the output: ${error.message}`), running);
    onOutputClosed();
  });
  try {
    await program.parseAsync(withHelpAtNoun(program, process.argv.slice(2)), { from: "user" });
  } catch (error) {
    process.exitCode = report(error, running);
  }
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  // A failed write is announced a turn after its callback.
  await new Promise(setImmediate);
  process.exit();
}
