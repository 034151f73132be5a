/** A list in no order, whose items know their index in it: as good as a Set, with no hashing. An item is in one at most. */
export interface BagItem {
  /** -1 while it is in none. */
  bagIndex: number;
}

export function putIn<T extends BagItem>(bag: T[], item: T): void {
  item.bagIndex = bag.push(item) - 1;
}

/** Returns false if it was not there. */
export function takeOut<T extends BagItem>(bag: T[], item: T): boolean {
  if (item.bagIndex < 0) return false;
  const last = bag.pop()!;
  if (last !== item) bag[(last.bagIndex = item.bagIndex)] = last;
  item.bagIndex = -1;
  return true;
}
