import { closest, distance } from "fastest-levenshtein";

/** Words to append to a message, naming the valid spelling that `word` is probably a slip for. */
export function suggest(word: string, valid: readonly string[]): string {
  if (valid.length === 0 || word.length > 100) return "";
  const lower = valid.map((each) => each.toLowerCase());
  const best = closest(word.toLowerCase(), lower);
  const near = distance(word.toLowerCase(), best) <= Math.max(2, word.length / 3);
  return near ? `; did you mean "${valid[lower.indexOf(best)]}"?` : "";
}
