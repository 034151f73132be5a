/** Reads a crontab's text. The rules are those of Debian's cron 3.0pl1 and of cronie. */
import { VARIABLE_NAME } from "../files/commands-file.js";
import { faultAt } from "../files/text.js";
import { quote } from "../time/spec.js";
import { BadLine, type CronKind, type CrontabFile, type Entry, type Remark, USER_NAME } from "./model.js";
import { convertSchedule } from "./schedule.js";

/** Each is the higher of the two crons' limits. */
const LIMITS = { lines: 10_000, line: 131_072, variables: 1000 };

/** By these, a line shows that it has a user column or lacks one. Names such as `git` and `postgres` could be either. */
const SURELY_USERS = new Set(["root", "nobody", "www-data", "www", "apache", "ubuntu", "ec2-user"]);
const SURELY_PROGRAMS = new Set(
  "cd env test echo sleep sh bash sudo nice flock timeout find rm curl wget python3 run-parts".split(" "),
);

export interface Reading {
  cron: CronKind;
  notes: string[];
  /** The lines that stop the import. All are gathered, so that one pass can mend them. */
  faults: string[];
}

/** Undefined if the line sets no variable. Nothing in a value is expanded, and a # in it starts no comment. */
function readVariable(line: string): [name: string, value: string] | undefined {
  const [start, name] = /^("[^"=]*"|'[^'=]*'|[^ \t=]+)[ \t]*=[ \t]*/.exec(line) ?? [];
  if (start === undefined) return undefined;
  const unquoted = (text: string): string => {
    if (!/^["']/.test(text)) return text;
    if (text.indexOf(text[0]!, 1) === text.length - 1) return text.slice(1, -1);
    throw new BadLine("cron takes nothing after a value's closing quote, not even a comment, and needs that quote");
  };
  return [unquoted(name!), unquoted(line.slice(start.length).trimEnd())];
}

/** The command ends at the first % with no backslash before it. The rest is its input, with a line for each further %. */
function splitAtPercent(text: string, cron: CronKind): Pick<Entry, "command" | "input"> {
  const end = [...text.matchAll(/\\.|%/gs)].find(([found]) => found === "%")?.index ?? text.length;
  const command = text.slice(0, end).replace(/\\(.)/gs, (pair, escaped: string) => {
    if (escaped === "\\" && !cron)
      throw new BadLine(
        "Debian's cron makes one backslash of \\\\, and cronie keeps both; give --cron debian or --cron cronie",
      );
    return escaped === "%" || (escaped === "\\" && cron === "debian") ? escaped : pair;
  });
  const input = text.slice(end + 1).replace(/\\?%/g, (found) => (found === "%" ? "\n" : "%"));
  return { command, input: input === "" || input.endsWith("\n") ? input : `${input}\n` };
}

/** Returns so many words, and the rest of the line as it is. */
function takeWords(line: string, count: number): [words: string[], rest: string] {
  const [start] = new RegExp(`^(?:[^ \\t]+[ \\t]+){${count}}(?=[^ \\t])`).exec(line) ?? [];
  if (start !== undefined) return [start.split(/[ \t]+/, count), line.slice(start.length)];
  if (/^export\s/.test(line)) throw new BadLine("cron sets a variable as NAME=value, with no export");
  throw new BadLine("is neither NAME=value, nor five time fields with a user, where one is due, and a command");
}

function readCommandLine(
  line: string,
  { path, owner }: CrontabFile,
  cron: CronKind,
  remark: Remark,
): Pick<Entry, "cron" | "user" | "command" | "input"> | undefined {
  const timeFields = line.startsWith("@") ? 1 : 5;
  const [words, rest] = takeWords(line, timeFields + Number(owner === undefined));
  if (words[0] === "@reboot") {
    remark("left out, as nothing in Carillon fires when a host starts; keep this line in cron, or make it a service");
    return undefined;
  }
  const expression = convertSchedule(words.slice(0, timeFields), { cron, remark, seed: `${path}\n${line}` });
  const user = owner ?? words.at(-1)!;
  if (/^[*?]/.test(owner ? rest : user)) throw new BadLine("has more than five time fields");
  if (!USER_NAME.test(user) || (!owner && SURELY_PROGRAMS.has(user)))
    throw new BadLine(
      `${quote(user)} is not a user's name, which a system crontab has after the time; for a user's own, give --user`,
    );
  const [firstWord = ""] = rest.split(/[ \t]/, 1);
  if (owner && (firstWord === owner || SURELY_USERS.has(firstWord)))
    throw new BadLine("has a user column, which only a system crontab has; remove it, or give --system and not --user");

  // Cronie's -n only keeps the output of a success from being mailed.
  const { command, input } = splitAtPercent(rest.replace(/^-n[ \t]+/, ""), cron);
  if (command.trim() === "") throw new BadLine("has no command before its %");
  if (input)
    remark("the command ends at its first %, and the rest is its input, as in cron; a plain percent sign is \\%");
  // White space at the end means nothing to a shell, unless a backslash keeps it.
  const trimmed = command.trimEnd();
  return { cron: expression, user, command: trimmed.endsWith("\\") ? command : trimmed, input };
}

export function parseCrontab(file: CrontabFile, text: string, { cron, notes, faults }: Reading): Entry[] {
  const { path } = file;
  const lines = text.split(/\r\n?|\n/, LIMITS.lines + 2);
  if (lines.length > LIMITS.lines + 1) throw faultAt(path, `has more than the limit of ${LIMITS.lines} lines`);
  if (text.includes("\0")) throw faultAt(path, "is not text");
  if (text.includes("\r"))
    notes.push(`${path}: its carriage returns were dropped; cron took them as part of each command`);

  const entries: Entry[] = [];
  let variables: Entry["variables"] = {};
  let comments: string[] = [];
  const setVariable = (name: string, value: string, remark: Remark): void => {
    if (!VARIABLE_NAME.test(name))
      return remark(`the variable ${quote(name)} is left out, as no shell can use its name`);
    if (/\$[A-Za-z_{]/.test(value)) remark(`the $ in ${name} is not expanded, as it was not in cron`);
    variables = { ...variables, [name]: value };
    if (Object.keys(variables).length > LIMITS.variables)
      throw faultAt(path, `has more than the limit of ${LIMITS.variables} variables`);
  };

  for (const [i, whole] of lines.entries()) {
    const where = `${path}:${i + 1}`;
    if (whole.length > LIMITS.line) throw faultAt(where, `is longer than the limit of ${LIMITS.line} characters`);
    const line = whole.trimStart();
    if (line === "" || line.startsWith("#")) {
      comments = line === "" ? [] : [...comments.slice(-10), line.replace(/^#+/, "").trim()];
      continue;
    }
    const remark: Remark = (remarked) => void notes.push(`${where}: ${remarked}`);
    if (i === lines.length - 1)
      remark("it has no line end, so cronie did not read it, and Debian's cron ignored the whole file");
    try {
      const variable = readVariable(line);
      if (variable) setVariable(...variable, remark);
      // A leading - only keeps cronie from logging the command.
      const entry = variable ? undefined : readCommandLine(line.replace(/^-/, ""), file, cron, remark);
      if (entry) entries.push({ ...entry, where, file: path, variables, comments });
    } catch (error) {
      if (!(error instanceof BadLine)) throw error;
      const hint = line.includes("\u00a0") ? "; it has a no-break space, as text copied from a web page does" : "";
      faults.push(`${where}: ${error.message}${hint}`);
    }
    comments = [];
  }
  return entries;
}
