import { ROWS_PER_TURN, slices } from "./session.js";

/**
 * Writes a long list within a transaction. Each slice's statements are built while the database works on the one
 * before, and no sooner: building them all at once would hold up firing, and keep them all in memory.
 */
export async function writeInSlices<T>(
  items: readonly T[],
  write: (some: T[]) => Promise<unknown>,
  size = ROWS_PER_TURN,
): Promise<void> {
  let previous: Promise<unknown> | undefined;
  for (const some of slices(items, size)) {
    const current = write(some);
    // If the one before fails, this one fails too, and is never awaited.
    current.catch(() => {});
    await previous;
    previous = current;
  }
  await previous;
}
