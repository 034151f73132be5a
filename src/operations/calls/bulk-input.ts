import { z } from "zod";
import { CarillonError, invalidInput } from "../../model/errors.js";
import { LIMITS } from "../../model/limits.js";
import { validate } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";
import { slices } from "../../store/session.js";

const SLICE = 100;
const bulkLists = z.registry();

/** A list of up to `LIMITS.bulk` items, as one of an input's own fields. */
export function inBulk<List extends z.ZodType>(list: List): List {
  bulkLists.add(list);
  return list;
}

/** Like `validate`, but takes a long list a slice at a time, so that firing and heartbeats go on meanwhile. */
export async function validateInput(schema: z.ZodObject, input: unknown): Promise<Record<string, unknown>> {
  const given = Object(input) as Record<string, unknown>;
  const key = Object.keys(schema.shape).find((name) => bulkLists.has(schema.shape[name] as z.ZodType));
  const list = key && given[key];
  if (!key || !Array.isArray(list) || list.length <= SLICE) return validate(schema, input);
  if (list.length > LIMITS.bulk) {
    throw invalidInput([
      { path: [key], message: `has ${list.length} items; the limit for one call is ${LIMITS.bulk}` },
    ]);
  }

  const whole = validate(schema, { ...given, [key]: [] });
  const items = whole[key] as unknown[];
  const pacer = new Pacer();
  for (const slice of slices(list, SLICE)) {
    try {
      items.push(...(validate(schema.shape[key] as z.ZodType, slice) as unknown[]));
    } catch (error) {
      if (!(error instanceof CarillonError)) throw error;
      throw invalidInput(
        error.issues.map(({ path: [i, ...rest], message }) => ({
          path: [key, items.length + Number(i), ...rest],
          message,
        })),
      );
    }
    if (pacer.isDue) await pacer.rest();
  }
  return whole;
}
