import { z } from "zod";
import { CarillonError, invalidInput } from "../../model/errors.js";
import { LIMITS } from "../../model/limits.js";
import { type BulkList, ITEMS_PER_PACK, PackedList, slicesOf } from "../../model/packed-list.js";
import { validate } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";

const bulkLists = z.registry();

/** A list of up to `LIMITS.bulk` items, as one of an input's own fields. The handler may be given it packed. */
export function inBulk<List extends z.ZodType<unknown[]>>(list: List): InBulk<List> {
  bulkLists.add(list);
  return list as InBulk<List>;
}

type InBulk<List extends z.ZodType<unknown[]>> = z.ZodType<BulkList<z.output<List>[number]>, z.input<List>>;

export function bulkFieldOf({ shape }: z.ZodObject): string | undefined {
  return Object.keys(shape).find((name) => bulkLists.has(shape[name] as z.ZodType));
}

/** Like `validate`, but takes a long list a slice at a time, so that firing and heartbeats go on meanwhile. */
export async function validateInput(schema: z.ZodObject, input: unknown): Promise<Record<string, unknown>> {
  const given = Object(input) as Record<string, unknown>;
  const key = bulkFieldOf(schema);
  const list = key && given[key];
  const isLong = list instanceof PackedList || (Array.isArray(list) && list.length > ITEMS_PER_PACK);
  if (!key || !isLong) return validate(schema, input);
  if (list.length > LIMITS.bulk) {
    throw invalidInput([
      { path: [key], message: `has ${list.length} items; the limit for one call is ${LIMITS.bulk}` },
    ]);
  }

  const whole = validate(schema, { ...given, [key]: [] });
  const items = new PackedList();
  await new Pacer().each(slicesOf<unknown>(list, ITEMS_PER_PACK), (slice) => {
    try {
      items.add(validate(schema.shape[key] as z.ZodType, slice) as unknown[]);
    } catch (error) {
      if (!(error instanceof CarillonError)) throw error;
      throw invalidInput(
        error.issues.map(({ path: [i, ...rest], message }) => ({
          path: [key, items.length + Number(i), ...rest],
          message,
        })),
      );
    }
  });
  return { ...whole, [key]: items };
}

/** All the names that these items give, each once. */
export async function namesIn<T>(items: BulkList<T>, namesOf: (item: T) => string[]): Promise<string[]> {
  const names = new Set<string>();
  await new Pacer().each(items, (item) => namesOf(item).forEach((name) => names.add(name)));
  return [...names];
}
