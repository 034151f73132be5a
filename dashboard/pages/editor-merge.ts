/** Combines two edits of one definition, field by field. */

type Fields = Record<string, unknown>;

export interface Merged<T> {
  value: T;
  /** The fields whose value is now theirs. */
  taken: string[];
  /** The fields that both changed, in different ways. They keep my value. */
  clashes: string[];
}

const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);
const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isItems = (value: unknown): boolean => Array.isArray(value) && value.every((item) => typeof item !== "object");

/** One that has no name yet is new. A name cannot hold a line break, so its key is like no other. */
const byName = (triggers: unknown): Fields =>
  Object.fromEntries((triggers as Fields[]).map((each, i) => [(each.name as string | undefined) ?? `\n${i}`, each]));

export function merge<T>(wholeBase: T, wholeMine: T, wholeTheirs: T): Merged<T> {
  const [taken, clashes]: [string[], string[]] = [[], []];

  function mergeFields(base: Fields, mine: Fields, theirs: Fields, path: string[]): [string, unknown][] {
    const own = (fields: Fields, key: string): unknown => (Object.hasOwn(fields, key) ? fields[key] : undefined);
    return Object.keys({ ...theirs, ...mine })
      .map((key): [string, unknown] => [key, mergeAt(own(base, key), own(mine, key), own(theirs, key), [...path, key])])
      .filter(([, value]) => value !== undefined);
  }

  function mergeAt(base: unknown, mine: unknown, theirs: unknown, path: string[]): unknown {
    if (isSame(theirs, base) || isSame(theirs, mine)) return mine;
    const field = path.join(".");
    if (field === "triggers")
      return mergeFields(byName(base), byName(mine ?? []), byName(theirs), path).map(([, trigger]) => trigger);
    if (isFields(mine) && isFields(theirs))
      return Object.fromEntries(mergeFields(isFields(base) ? base : {}, mine, theirs, path));
    if (isSame(mine, base)) {
      taken.push(field);
      return theirs;
    }
    // Lists of dates, hosts and the like are sets. The order of a list in a job's data may matter.
    if (!path.includes("data") && [base ?? [], mine, theirs].every(isItems)) {
      const [before, kept, others] = [base ?? [], mine, theirs].map((items) => new Set(items as unknown[]));
      taken.push(field);
      return [...new Set([...others!, ...kept!])].filter(
        (item) => !before!.has(item) || (kept!.has(item) && others!.has(item)),
      );
    }
    clashes.push(field);
    return mine;
  }

  return { value: mergeAt(wholeBase, wholeMine, wholeTheirs, []) as T, taken, clashes };
}
