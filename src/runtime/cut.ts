const CUT_MARK = "… [cut]";

/** Makes a copy, because a slice would keep the whole text in memory and could end in half a character. */
export function startOf(text: string, length: number): string {
  return Buffer.from(text.slice(0, length).replace(/[\ud800-\udbff]$/, "")).toString();
}

/** Shortens a text to `limit` characters, ending it with a mark if anything was left out. */
export function cut(text: string, limit: number): string {
  return text.length <= limit ? startOf(text, limit) : startOf(text, limit - CUT_MARK.length) + CUT_MARK;
}
