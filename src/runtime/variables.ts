import { readFileSync } from "node:fs";
import { CarillonError, messageOf } from "../model/errors.js";

/** `what` names the flag or variable that gave the path. */
export function readText(what: string, path: string): string {
  try {
    const text = readFileSync(path, "utf8").trim();
    if (text === "") throw new Error(`${path} is empty`);
    return text;
  } catch (error) {
    // What was mistaken for a path may be the secret itself.
    const missing = ["ENOENT", "ENAMETOOLONG"].includes((error as NodeJS.ErrnoException).code ?? "");
    throw new CarillonError("invalid", `${what}: ${missing ? "there is no such file" : messageOf(error)}`);
  }
}

/** The value of an environment variable, or the text of the file that its `_FILE` form names. */
export function readSecretVariable(name: string): string | undefined {
  const { [name]: value, [`${name}_FILE`]: path } = process.env;
  if (value && path) throw new CarillonError("invalid", `Both ${name} and ${name}_FILE are set; keep one`);
  return path ? readText(`${name}_FILE`, path) : value;
}
