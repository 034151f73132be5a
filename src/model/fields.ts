/** Schemas of the small values that the larger ones are made of. */
import { z } from "zod";
import { parseDuration } from "../time/duration.js";
import { type Json, whyNotJson } from "./json.js";
import { DEFAULT_GROUP } from "./job-label.js";
import { LIMITS } from "./limits.js";
import { meaningful } from "./validate.js";

export { DEFAULT_GROUP, jobLabel } from "./job-label.js";

// Databases differ on these (MySQL ignores trailing spaces, PostgreSQL refuses NUL), and URLs swallow dot segments.
const UNSAFE_NAME = /^\s|\s$|[\p{Cc}\p{Cs}]|^\.\.?$/u;

export const nameSchema = z
  .string()
  .min(1, "must not be empty")
  .max(LIMITS.name, `is longer than the limit of ${LIMITS.name} characters`)
  .refine(
    (name) => !UNSAFE_NAME.test(name),
    'must not start or end with white space, hold control characters, or be "." or ".."',
  );

export const hostSchema = z
  .string()
  .max(LIMITS.host, `is longer than the limit of ${LIMITS.host} characters`)
  .regex(/^[\w.-]+$/, 'must be one name, of the letters a to z, digits, ".", "-" and "_"')
  .toLowerCase();

export const labelsSchema = z.array(nameSchema.regex(/^[^,]*$/, "must be one label, with no comma")).max(LIMITS.labels);

export const durationSchema = z
  .string({
    error: ({ input }) => (typeof input === "number" ? `needs a unit, such as ${input}s or ${input}ms` : undefined),
  })
  .check(meaningful(parseDuration))
  .meta({ description: "A number and a unit (ms, s, m, h, d)", examples: ["30s", "1h30m"] });

export const positiveDurationSchema = durationSchema.refine((text) => /[1-9]/.test(text), "must be more than zero");

/** Checks only the type. The text may have no offset, so the code that knows the zone reads it with `parseInstant`. */
export const instantSchema = z
  .preprocess(
    (value: string | Date) => (value instanceof Date ? (value.toJSON() ?? "Invalid Date") : value),
    z.string().max(64),
  )
  .meta({ description: "An ISO 8601 time", examples: ["2027-10-01T09:00:00Z"] });

/** JSON of up to `limit` bytes. Yields a private copy, as it will be read back from the store. */
export function sizedJsonSchema(limit: number): z.ZodPipe<z.ZodUnknown, z.ZodTransform<Json>> {
  return z.unknown().transform((value, context): Json => {
    let reason = whyNotJson(value);
    const text = reason ? "" : (JSON.stringify(value) ?? "null");
    const size = Buffer.byteLength(text);
    if (size > limit) reason = `is ${size} bytes of JSON; the limit is ${limit}`;
    if (!reason) return JSON.parse(text) as Json;
    context.issues.push({ code: "custom", message: reason, input: undefined });
    return z.NEVER;
  });
}

export const dataSchema = sizedJsonSchema(LIMITS.data);

/** JSON that Carillon gives out, and so need not check. */
export const jsonSchema = z.unknown() as z.ZodType<Json>;

export const prioritySchema = z.int().min(-1_000_000).max(1_000_000);
export const DEFAULT_PRIORITY = 5;
export const DEFAULT_POOL = "default";

export const jobKeySchema = z.strictObject({ group: nameSchema.default(DEFAULT_GROUP), name: nameSchema });
export type JobKey = z.output<typeof jobKeySchema>;
