/**
 * The items that fail `test` by themselves, each with its failure. `test` must fail for any list that has one of them.
 * It halves the list, so one such item among thousands costs a few dozen tests.
 */
export async function findFailing<Item, Failure>(
  items: Item[],
  test: (some: Item[]) => Promise<Failure | undefined>,
): Promise<[Item, Failure][]> {
  const failure = items.length > 0 ? await test(items) : undefined;
  if (failure === undefined) return [];
  if (items.length === 1) return [[items[0]!, failure]];
  const middle = Math.ceil(items.length / 2);
  return [...(await findFailing(items.slice(0, middle), test)), ...(await findFailing(items.slice(middle), test))];
}
