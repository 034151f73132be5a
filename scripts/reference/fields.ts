/** Puts the fields of a schema into words. */
import { z } from "zod";
import { instantSchema } from "#built/model/fields.js";
import { anchorOf, code, table } from "./markdown.js";

export type Schema = z.core.JSONSchema.BaseSchema;

/** Objects that have a section of their own, by its heading. They are recognised by the names of their fields. */
export type Sections = Map<string, Schema>;

const DURATION = "A number and a unit (ms, s, m, h, d)";
const TIME = "An ISO 8601 time";

/** The JSON Schema, with each named schema in its place. None of them refers to itself. */
export function schemaOf(schema: z.ZodType, io: "input" | "output"): Schema {
  const { items, $defs = {} } = z.toJSONSchema(z.array(schema), {
    io,
    unrepresentable: "any",
    override: ({ zodSchema, jsonSchema }) => {
      if (zodSchema === instantSchema) jsonSchema.format = "date-time";
    },
  });
  const resolve = (part: unknown): Schema =>
    JSON.parse(JSON.stringify(part), (_key, value: Schema | null) =>
      value?.$ref ? { ...resolve($defs[value.$ref.replace("#/$defs/", "")]), ...value, $ref: undefined } : value,
    ) as Schema;
  return resolve(items);
}

export const fieldsOf = (schema: Schema): [string, Schema][] =>
  Object.entries(schema.properties ?? {}) as [string, Schema][];

const namesOf = (schema: Schema): string => Object.keys(schema.properties ?? {}).join(", ");

/** An object's fields are named, and their own types are given only if they lead to a section. */
export function typeOf(schema: Schema, sections: Sections): string {
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return [...new Set(choices.map((choice) => typeOf(choice, sections)))].join(" or ");
  const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (values) return values.map((value) => code(String(value))).join(", ");
  if (schema.type === "array") return `list of ${typeOf((schema.items ?? {}) as Schema, sections)}`;
  if (schema.properties) {
    const [heading] = [...sections].find(([, section]) => namesOf(section) === namesOf(schema)) ?? [];
    if (heading) return `[${heading}](${anchorOf(heading)})`;
    if (namesOf(schema) === "items, cursor")
      return `page of ${typeOf(fieldsOf(schema)[0]![1].items as Schema, sections)}`;
    return code(`{ ${namesOf(schema)} }`);
  }
  if (typeof schema.additionalProperties === "object")
    return `map of names to ${typeOf(schema.additionalProperties, sections)}`;
  if (schema.examples?.includes("30s")) return "duration";
  if (schema.format === "date-time") return "time";
  return [schema.type ?? "JSON"].flat().join(" or ");
}

/** What a field says of itself, without what is said of every duration or time. */
export function meaningOf({ description = "" }: Schema): string {
  return description === DURATION || description === TIME ? "" : description;
}

function defaultOf(name: string, field: Schema, parent: Schema): string {
  if (field.default === undefined) return parent.required?.includes(name) ? "required" : "";
  return code(typeof field.default === "string" ? field.default : JSON.stringify(field.default));
}

export function inputTable(parent: Schema, sections: Sections, fields = fieldsOf(parent)): string {
  const rows = fields.map(([name, field]) => [
    code(name),
    typeOf(field, sections),
    defaultOf(name, field, parent),
    meaningOf(field),
  ]);
  return rows.length > 0 ? table(["Field", "Type", "Default", "Meaning"], rows) : "";
}

export function outputTable(parent: Schema, sections: Sections): string {
  const rows = fieldsOf(parent).map(([name, field]) => [
    code(parent.required?.includes(name) ? name : `${name}?`),
    typeOf(field, sections),
    meaningOf(field),
  ]);
  return table(["Field", "Type", "Meaning"], rows);
}
