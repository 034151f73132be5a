import { Option } from "commander";
import { LIMITS } from "../../model/limits.js";
import { wholeNumber } from "./command.js";
import { note, withProgress } from "./output.js";

export interface ListedPage<Item> {
  items: Item[];
  cursor: string | null;
}

type PageReader<Item> = (page: { limit: number; cursor?: string }) => Promise<ListedPage<Item>>;

/** Reads pages until there are `limit` items or no more. The cursor says whether any were left. */
export async function readPages<Item>(
  read: PageReader<Item>,
  limit = Infinity,
  onProgress?: (count: number) => void,
): Promise<ListedPage<Item>> {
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

export function limitFlag(fallback?: number): Option {
  const option = new Option("--limit <n>", `list at most this many${fallback ? "" : " (default: all)"}`);
  return option.argParser(wholeNumber).default(fallback);
}

/** `readPages` for a command: it shows progress, and says if --limit left anything out. */
export async function readList<Item>(what: string, read: PageReader<Item>, limit?: number): Promise<Item[]> {
  const { items, cursor } = await withProgress(`Reading ${what}`, (update) =>
    readPages(read, limit, (count) => update(`Read ${count} ${what}`)),
  );
  if (cursor !== null) note(`Showing the first ${items.length} ${what}; raise --limit for more`);
  return items;
}
