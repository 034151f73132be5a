import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { LIMITS } from "../../model/limits.js";

export const pageFields = {
  limit: z.int().min(1).max(LIMITS.page).default(100).describe("How many items a page holds"),
  cursor: z.string().max(4096).optional().describe("The `cursor` of the page before"),
};

export function pageSchema<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; cursor: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), cursor: z.string().nullable().describe("Null on the last page") });
}

/** The place that a cursor marks, or undefined for the first page. */
export function readCursor<Place extends z.ZodType>(
  cursor: string | undefined,
  place: Place,
): z.output<Place> | undefined {
  try {
    return cursor === undefined ? undefined : place.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new CarillonError("invalid", "cursor: is not one that this list gave out");
  }
}

/** `rows` holds one more than `limit` if there is another page. */
export function cutPage<Row>(rows: Row[], limit: number, placeOf: (row: Row) => unknown): [Row[], string | null] {
  if (rows.length <= limit) return [rows, null];
  return [rows.slice(0, limit), Buffer.from(JSON.stringify(placeOf(rows[limit - 1]!))).toString("base64url")];
}
