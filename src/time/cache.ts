/**
 * Remembers up to `max` results of `make`, so that triggers with the same text share one compiled form. When full it
 * starts afresh: keeping the entries in order of use would cost as much at each look-up as finding a fire does.
 */
export function cached<T extends object | number | string>(
  max: number,
  make: (text: string) => T,
): (text: string) => T {
  const cache = new Map<string, T>();
  return (text) => {
    let value = cache.get(text);
    if (value === undefined) {
      value = make(text);
      if (cache.size === max) cache.clear();
      cache.set(text, value);
    }
    return value;
  };
}
