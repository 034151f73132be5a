/** The items of a bulk call. Go through them once for each purpose, and keep only what is needed of each. */
export type BulkList<T> = Iterable<T> & { readonly length: number };

/** Items that are checked, packed or unpacked at once. */
export const ITEMS_PER_PACK = 100;

/**
 * A long list of JSON values, kept as bytes and parsed anew each time that it is read. V8 lets its heap grow to four
 * times what is in use there before it collects, and bytes lie outside it.
 */
export class PackedList<T> implements BulkList<T> {
  length = 0;
  private readonly packs: Buffer[] = [];

  add(items: readonly T[]): void {
    this.packs.push(Buffer.from(JSON.stringify(items)));
    this.length += items.length;
  }

  *[Symbol.iterator](): Generator<T> {
    for (const pack of this.packs) yield* JSON.parse(pack.toString()) as T[];
  }
}

/** Like `slices`, but takes no item before its slice is asked for. */
export function* slicesOf<T>(items: Iterable<T>, size: number): Generator<T[]> {
  let slice: T[] = [];
  for (const item of items) {
    if (slice.push(item) < size) continue;
    yield slice;
    slice = [];
  }
  if (slice.length > 0) yield slice;
}
