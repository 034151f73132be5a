/** A job's name and description. They go to the scheduler, so they take nothing from a command that could be a secret. */
import { posix } from "node:path";
import { LIMITS } from "../model/limits.js";
import { cut } from "../runtime/cut.js";
import type { Entry } from "./model.js";

const setOf = (words: string): Set<string> => new Set(words.split(" "));

/** These only prepare for the command that follows them on the line. */
const PREPARING = setOf(
  "cd test [ [[ . source export set umask ulimit sleep command which pgrep mkdir if fi echo date",
);
/** These run the program that is named after them. */
const WRAPPING = setOf(
  "then else do exec env nice ionice nohup time timeout sudo flock chronic cronic run-one setsid " +
    "sh bash dash zsh python php node perl ruby java bundle npx run uv poetry pipenv",
);
/** These say little without their first argument. */
const DISPATCHING = setOf(
  "artisan magento manage console rake rails wp occ drush yii npm yarn make docker systemctl service git run-parts",
);
const OPTIONS_WITH_VALUES = setOf("-u -g -d -cp -classpath");
const LONGEST_NAME = 60;

/** The file's name without its folder, its ending, or an interpreter's version. */
const stemOf = (word: string): string =>
  posix
    .basename(word)
    .replace(/\.(?:sh|bash|py|php|[cm]?js|ts|pl|rb|jar|phar)$/, "")
    .replace(/^(python|php|ruby)[\d.]*(?:-cli)?$/, "$1");

function programOf(words: string[]): string | undefined {
  const named = words.filter(
    (word, i) => !/^-|^\d[\d.]*[smhd]?$|^\$\{?\w+\}?$|[=<>]/.test(word) && !OPTIONS_WITH_VALUES.has(words[i - 1]!),
  );
  // What follows flock is its lock file.
  const stems = named.map(stemOf).filter((_, i, all) => all[i - 1] !== "flock");
  const [program, argument = ""] = stems.filter((stem) => !WRAPPING.has(stem));
  if (program === undefined || PREPARING.has(program)) return undefined;
  return DISPATCHING.has(program) && /^[a-z][\w:.-]*$/.test(argument) ? `${program}-${argument}` : program;
}

/** Names the program that does the line's work. This is no shell parser: a poor guess only gives a poor name. */
export function nameOfCommand(command: string): string {
  const steps = command.split(/&&|[;|]/).map((step) => step.match(/[^\s"'`(){}&]+/g) ?? []);
  const program = steps.map(programOf).find(Boolean) ?? stemOf(steps[0]![0] ?? "");
  return (
    program
      .slice(0, LONGEST_NAME)
      .match(/[\p{L}\p{N}_]+/gu)
      ?.join("-") ?? "command"
  );
}

/** Gives a name that has been given before the next free number. */
export function uniqueNames(): (name: string) => string {
  const counts = new Map<string, number>();
  return (name) => {
    let unique = name;
    while (counts.has(unique)) unique = `${name}-${counts.set(name, counts.get(name)! + 1).get(name)}`;
    counts.set(unique, 1);
    return unique;
  };
}

/** A line that was commented out, a rule, the legend of the fields, or the header that `crontab` writes. */
const NOT_PROSE = /^[-\d*@|.(]|^DO NOT EDIT|\w=|\bdom\s+mon|^\P{L}*$/u;
const MOST_COMMENT_LINES = 3;

/** A longer comment is the file's own header. */
export function describeEntry({ file, comments }: Entry): string {
  const own = comments.slice(comments.findLastIndex((line) => NOT_PROSE.test(line)) + 1);
  const comment = own.length > MOST_COMMENT_LINES ? "" : own.join(" ");
  return cut(comment ? `${comment} (from ${file})` : `From ${file}`, LIMITS.description / 2);
}
