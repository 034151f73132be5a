/** A commands file declares shell tasks on the host that runs them. */
import { z } from "zod";
import { commandFields, shellTask } from "../executor/shell-task.js";
import type { Task } from "../executor/task.js";
import { nameSchema } from "../model/fields.js";
import { validate } from "../model/validate.js";
import { parseDocument } from "./document.js";
import { settleScalars, type Shape } from "./scalars.js";
import { decode, faultAt, readBytes } from "./text.js";

export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

const envSchema = z.record(z.string(), z.string()).superRefine((env, context) => {
  const message = "is not a variable's name; use letters, digits and _";
  for (const name of Object.keys(env))
    if (!VARIABLE_NAME.test(name)) context.addIssue({ code: "custom", path: [name], message });
});
const entrySchema = z.strictObject({ ...commandFields, env: envSchema.optional() });
const fileSchema = z.strictObject({
  defaults: entrySchema.omit({ command: true }).optional(),
  commands: z
    .record(nameSchema, z.union([entrySchema, commandFields.command.transform((command) => ({ command }))]))
    .refine((commands) => Object.keys(commands).length > 0, "holds no command"),
});

export type CommandEntry = z.output<typeof entrySchema>;
export type CommandsFile = Pick<z.output<typeof fileSchema>, "defaults"> & { commands: Record<string, CommandEntry> };

/**
 * Words such as `007`, `1.10` and `true` are text here, to be passed on as they are written. A `user:` that a template left
 * blank must not come to mean the executor's own, which may be root.
 */
const TEXT: Shape = { type: "string", items: { type: "string" }, refusesBlank: true };
const ENTRY: Shape = {
  type: "object",
  properties: {
    ...Object.fromEntries(Object.keys(commandFields).map((key) => [key, TEXT])),
    env: { type: "object", additionalProperties: TEXT },
    keepBackground: { type: "boolean" },
  },
};
const FILE: Shape = {
  properties: { defaults: ENTRY, commands: { additionalProperties: { ...TEXT, anyOf: [ENTRY] } } },
};

/** The shell's quotes mean nothing to YAML, so it would cut `echo "order #1"` short at the #. */
function refuseCutCommands(path: string, text: string): void {
  let blockIndent = Infinity;
  for (const [i, line] of text.split(/\r\n?|\n/).entries()) {
    const indent = line.search(/\S/);
    if (indent < 0 || indent > blockIndent) continue;
    const [, value = ""] = /^ *[^\s:#]+:[ \t]+(\S.*)/.exec(line) ?? [];
    blockIndent = /^[|>]/.test(value) ? indent : Infinity;
    const comment = /^["'#[{]/.test(value) ? -1 : value.search(/\s#/);
    if (comment >= 0 && /["']/.test(value.slice(0, comment).replace(/\\.|"[^"]*"|'[^']*'/g, "")))
      throw faultAt(
        `${path}:${i + 1}`,
        "YAML reads this # as a comment; write >- after the colon, and the text on the next line",
      );
  }
}

/** `path` names the file in messages, and its ending says whether it must be JSON. */
export function parseCommandsFile(path: string, content: string): CommandsFile {
  refuseCutCommands(path, content);
  const { document, locate } = parseDocument(path, content);
  if (document === undefined)
    throw faultAt(path, "is empty; it needs `commands`, with a name and a command on each line");
  if (Object.hasOwn(Object(document) as object, "jobs"))
    throw faultAt(path, "is a jobs file, which goes to `carillon apply`; a commands file has `commands`");
  try {
    return validate(fileSchema, settleScalars(document, FILE));
  } catch (error) {
    throw locate(error);
  }
}

export async function readCommandsFile(path: string): Promise<{ tasks: Task[]; users: string[] }> {
  const { defaults, commands } = parseCommandsFile(path, decode(path, await readBytes(path)));
  // Unlike a program that is written for Carillon, a command such as ssh or mail would act on data in its input.
  const entries = Object.entries(commands).map(
    ([name, own]) => [name, { input: "", ...defaults, ...own, env: { ...defaults?.env, ...own.env } }] as const,
  );
  return {
    tasks: entries.map(([name, options]) => shellTask(name, options)),
    users: [...new Set(entries.flatMap(([, { user }]) => user ?? []))],
  };
}
