import { LRUCache } from "lru-cache";

/** Remembers the latest `max` results of `make`, so that triggers with the same text share one compiled form. */
export function cached<T extends object | number>(max: number, make: (text: string) => T): (text: string) => T {
  const cache = new LRUCache<string, T>({ max });
  return (text) => {
    let value = cache.get(text);
    if (value === undefined) cache.set(text, (value = make(text)));
    return value;
  };
}
