/** A list in no order, whose items know their place in it: as good as a Set, with no hashing. An item is in one at most. */
export interface Placed {
  /** -1 while it is in none. */
  place: number;
}

export function putIn<T extends Placed>(bag: T[], item: T): void {
  item.place = bag.push(item) - 1;
}

/** Returns false if it was not there. */
export function takeOut<T extends Placed>(bag: T[], item: T): boolean {
  if (item.place < 0) return false;
  const last = bag.pop()!;
  if (last !== item) bag[(last.place = item.place)] = last;
  item.place = -1;
  return true;
}
