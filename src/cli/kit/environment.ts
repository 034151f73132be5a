/**
 * Every flag has an environment variable. It is named after the command and the flag, as CARILLON_APPLY_PRUNE is, so
 * that no command picks up what was meant for another. Only a `setting`, which means one thing everywhere, has a short name.
 */
import { type Command, Option } from "commander";
import { CarillonError, messageOf } from "../../model/errors.js";
import { readSecretVariable } from "../../runtime/variables.js";
import { note } from "./output.js";

interface Traits {
  /** Its variable has no command in its name. */
  shared?: boolean;
  /** Its variable has a `_FILE` form. */
  secret?: boolean;
  /** An empty variable is a mistake, where otherwise it counts as unset. */
  neverEmpty?: boolean;
  /** The command says so when it takes the flag from the environment. */
  drastic?: boolean;
}

class Flag extends Option {
  traits: Traits = {};
}

export function flag(flags: string, description: string, traits: Traits): Option {
  return Object.assign(new Flag(flags, description), { traits });
}

export function setting(flags: string, description: string, traits?: Traits): Option {
  return flag(flags, description, { ...traits, shared: true });
}

const traitsOf = (option: Option): Traits => (option instanceof Flag ? option.traits : {});

/** The words that lead to a command, without the program's name. */
export function pathOf(command: Command): string[] {
  return command.parent ? [...pathOf(command.parent), command.name()] : [];
}

/** The variable of a flag, then its `_FILE` form if it has one. */
export function variablesOf(command: Command, option: Option): string[] {
  if (!command.parent || !command.options.includes(option)) return [];
  const { shared, secret } = traitsOf(option);
  const name = ["carillon", ...(shared ? [] : pathOf(command)), option.name()].join("_");
  const variable = name.replaceAll("-", "_").toUpperCase();
  return secret ? [variable, `${variable}_FILE`] : [variable];
}

function readVariable(option: Option, name: string): string | undefined {
  const value = traitsOf(option).secret ? readSecretVariable(name) : process.env[name];
  if (value === "" && traitsOf(option).neverEmpty) throw new CarillonError("invalid", `${name} is set, but empty`);
  // The library reads some variables itself, and must find this one unset too.
  if (value === "") delete process.env[name];
  return value || undefined;
}

function parseValue(option: Option, text: string): unknown {
  if (!option.isBoolean()) return option.parseArg ? option.parseArg(text, undefined) : text;
  if (/^(true|yes|on|1)$/i.test(text.trim())) return !option.negate;
  if (/^(false|no|off|0)$/i.test(text.trim())) return option.negate;
  throw new Error("It must be true or false.");
}

/** Fills in the flags that the command line left out. Commander's own way would read `X=false` as true. */
export function readEnvironment(command: Command): void {
  for (const option of command.options) {
    const [name] = variablesOf(command, option);
    if (!name || command.getOptionValueSource(option.attributeName()) === "cli") continue;
    const text = readVariable(option, name);
    if (text === undefined) continue;
    try {
      const value = parseValue(option, text);
      command.setOptionValueWithSource(option.attributeName(), value, "env");
      if (value && traitsOf(option).drastic) note(`Using ${option.long}, because ${name} is set`);
    } catch (error) {
      throw new CarillonError("invalid", `${name} is invalid. ${messageOf(error)}`);
    }
  }
}

/** Whether the flag was typed, and so outranks anything that the environment says. */
export function isTyped(command: Command, key: string): boolean {
  return command.getOptionValueSource(key) === "cli";
}
