import { CarillonError, formatPath } from "../model/errors.js";
import { fieldFinder, jsonAsYaml, parseYaml } from "./yaml.js";

/** Adds file and line to an error whose issues have paths such as `["jobs", 3, "name"]`. Others pass unchanged. */
export type Locate = (error: unknown) => unknown;

function locator(file: string, text: string): Locate {
  return (error) => {
    if (!(error instanceof CarillonError) || error.issues.length === 0) return error;
    const lineOf = fieldFinder(text);
    const lines = error.issues.map(({ path, message }) =>
      path.length > 0 ? `${file}:${lineOf(path)}: ${formatPath(path)}: ${message}` : `${file}: ${message}`,
    );
    const rest = /\nand \d+ more$/.exec(error.message)?.[0] ?? "";
    return new CarillonError(error.code, lines.join("\n") + rest, error.issues);
  };
}

/** Parses YAML, or JSON if `path` ends so. The document is undefined if the file is empty. */
export function parseDocument(path: string, content: string): { document: unknown; locate: Locate } {
  const text = /\.jsonc?$/i.test(path) ? jsonAsYaml(path, content) : content;
  return { document: parseYaml(path, text), locate: locator(path, text) };
}
