import { LIMITS } from "../../model/limits.js";

export interface Page<Item> {
  items: Item[];
  cursor: string | null;
}

/** Reads pages until there are `limit` items or no more. The cursor says whether any were left. */
export async function readPages<Item>(
  read: (page: { limit: number; cursor?: string }) => Promise<Page<Item>>,
  limit = Infinity,
  onProgress?: (count: number) => void,
): Promise<Page<Item>> {
  const items: Item[] = [];
  let cursor: string | null = null;
  do {
    const page = await read({ limit: Math.min(limit - items.length, LIMITS.page), cursor: cursor ?? undefined });
    items.push(...page.items);
    cursor = page.cursor;
    onProgress?.(items.length);
  } while (cursor !== null && items.length < limit);
  return { items, cursor };
}
