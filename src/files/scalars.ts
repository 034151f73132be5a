/**
 * YAML types a bare word by its looks, which makes a number of `name: 007`. Here the field decides instead: a word
 * whose reading would lose its spelling is kept as written until the schema says what belongs in its place.
 */
import { invalidInput, type Issue } from "../model/errors.js";
import { survivesJson, wouldChange } from "../model/json.js";
import { LIMITS } from "../model/limits.js";
import { FILE_LIMIT } from "./text.js";

export class Word {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

/** Stands for a value that was left out, as in `timeout:`, which YAML itself does not tell from `timeout: null`. */
export const BLANK = Symbol("blank");

const NUMBER = /^[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|0x[\da-f]+|0o[0-7]+|\.inf|\.nan)$/i;
const TRUTH = new Map<string, boolean>([
  ...["true", "yes", "on"].map((word) => [word, true] as const),
  ...["false", "no", "off"].map((word) => [word, false] as const),
]);

/** The value of an unquoted scalar, or undefined if it is plain text. */
export function readWord(text: string): number | boolean | Word | undefined {
  if (text === "true" || text === "false") return text === "true";
  if (/^(?:True|TRUE|False|FALSE)$/.test(text)) return new Word(text);
  if (!NUMBER.test(text)) return undefined;
  return String(Number(text)) === text ? Number(text) : new Word(text);
}

/** The part of JSON Schema that gives each field's type. */
export interface Shape {
  type?: string;
  anyOf?: Shape[];
  items?: Shape;
  properties?: Record<string, Shape>;
  additionalProperties?: Shape | boolean;
  /** A value that is left blank is an error here, where elsewhere it counts as a key that is left out. */
  refusesBlank?: true;
}

const ANY: Shape = {};
const EXPANDED_LIMIT = 4 * FILE_LIMIT;
const VALUE_COST = 16;

function fieldShape({ properties, additionalProperties }: Shape, key: string): Shape {
  if (properties) return Object.hasOwn(properties, key) ? properties[key]! : ANY;
  return typeof additionalProperties === "object" ? additionalProperties : ANY;
}

/** An unknown key and the keys within `data` are never absent. `data` itself is the only field that can be null. */
function isAbsent(value: unknown, field: Shape): boolean {
  if (field === ANY || field.refusesBlank) return false;
  return value === BLANK || (value === null && (field.type ?? field.anyOf) !== undefined);
}

/** Gives every scalar the type that `root` asks for. What cannot have it is left for validation to name. */
export function settleScalars(document: unknown, root: Shape): unknown {
  const issues: Issue[] = [];
  const path: Issue["path"] = [];
  let size = 0;

  function scalar(value: string | number | boolean | Word, { type, anyOf }: Shape): unknown {
    if (type === "string" || anyOf) return String(value);
    if (type === "boolean") return TRUTH.get(String(value).toLowerCase()) ?? String(value);
    if (type === "integer" && /^[-+]?\d+$/.test(String(value))) return Number(String(value));
    if (!(value instanceof Word)) return value;
    const truth = TRUTH.get(value.text.toLowerCase());
    if (truth !== undefined) return truth;
    if (survivesJson(value.text)) return Number(value.text);
    if (issues.length < LIMITS.page) issues.push({ path: [...path], message: wouldChange(value.text) });
    return null;
  }

  function child(key: string | number, value: unknown, shape: Shape): unknown {
    path.push(key);
    const settled = settle(value, shape);
    path.pop();
    return settled;
  }

  // An alias shares its value with other places, so a collection is copied before it is changed.
  function settle(value: unknown, shape: Shape): unknown {
    size += VALUE_COST + (typeof value === "string" ? value.length : 0);
    if (size > EXPANDED_LIMIT || path.length > 2 * LIMITS.depth) {
      const message = "is too large or too deep once its aliases are written out";
      throw invalidInput([{ path: path.slice(0, 3), message }]);
    }
    if (value === null || value === BLANK) return null;
    if (typeof value !== "object" || value instanceof Word) return scalar(value as string, shape);
    if (Array.isArray(value)) {
      const items = value.map((item, i) => child(i, item, shape.items ?? ANY));
      return items.every((item, i) => item === value[i]) ? value : items;
    }
    const own = shape.anyOf?.find(({ type }) => type === "object") ?? shape;
    let result = value as Record<string, unknown>;
    for (const [key, inner] of Object.entries(value)) {
      size += key.length;
      const field = fieldShape(own, key);
      // A file whose jobs are all commented out must not pass for one without jobs, which would prune them all.
      const absent = key !== "jobs" && isAbsent(inner, field);
      const settled = absent ? undefined : child(key, inner, field);
      if (settled === inner) continue;
      if (result === value) result = { ...value };
      if (absent) delete result[key];
      else result[key] = settled;
    }
    return result;
  }

  const settled = settle(document, root);
  if (issues.length > 0) throw invalidInput(issues);
  return settled;
}
