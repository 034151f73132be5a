/** Makes an operation's input out of a request's path, query and body. */
import { z } from "zod";
import { invalidInput } from "../model/errors.js";
import { readJson } from "../model/json-reader.js";

/** The schemas that a value may meet, without the wrappers that make it optional or transform it. */
function alternatives(schema: z.core.$ZodType): z.core.$ZodType[] {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if ("innerType" in def) return alternatives(def.innerType);
  if (def.type === "pipe") return alternatives(def.in instanceof z.ZodTransform ? def.out : def.in);
  return def.type === "union" ? def.options.flatMap(alternatives) : [schema];
}

/** Text that does not fit is left as it is, for validation to explain. */
function fromText(schema: z.core.$ZodType, text: string): unknown {
  if (z.safeParse(schema, text).success) return text;
  const isText = (each: z.core.$ZodType): boolean => each instanceof z.core.$ZodString;
  try {
    return alternatives(schema).every(isText) ? text : readJson(text);
  } catch (error) {
    if (error instanceof SyntaxError) return text;
    throw error;
  }
}

function fromTexts(name: string, schema: z.core.$ZodType | undefined, texts: string[]): unknown {
  if (!schema) return texts[0];
  const list = alternatives(schema).find((each) => each instanceof z.ZodArray);
  if (list) return texts.map((text) => fromText(list.element, text));
  if (texts.length > 1) throw invalidInput([{ path: [name], message: "is given more than once" }]);
  return fromText(schema, texts[0]!);
}

/** `texts` are the path's and the query's fields. The schema tells which stand for numbers, switches or lists. */
export function mergeInput(
  { shape }: z.ZodObject,
  texts: Record<string, string[]>[],
  body: Record<string, unknown>,
): Record<string, unknown> {
  const input = new Map(Object.entries(body));
  for (const [name, values] of texts.flatMap((each) => Object.entries(each))) {
    const value = fromTexts(name, Object.hasOwn(shape, name) ? shape[name] : undefined, values);
    if (input.has(name) && input.get(name) !== value) {
      throw invalidInput([{ path: [name], message: "has different values in the path, the query or the body" }]);
    }
    input.set(name, value);
  }
  return Object.fromEntries(input);
}
