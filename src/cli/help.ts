/** Commander's own `help` reads only one word, and so would answer `help runs schedule` with the list of verbs. */
import type { Command } from "commander";
import { noSuchCommand } from "./kit/command.js";

export function addHelpCommand(program: Command): void {
  program
    .command("help [command...]")
    .description("show a command's flags and examples")
    .action((words: string[]) => {
      let command = program;
      for (const word of words) {
        if (command.commands.length === 0) break;
        const next = command.commands.find((each) => each.name() === word);
        if (!next) throw noSuchCommand(command, word);
        command = next;
      }
      command.outputHelp();
    });
}
