/** Characters that a terminal obeys: controls, and the marks that reverse the direction of text. */
export const CONTROLS = /[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu;

/** Users' text must not be able to move a terminal's cursor or forge a line. */
export function printable(text: string, newline = "\n    "): string {
  return text.replaceAll("\r\n", "\n").replace(CONTROLS, (c) => (c === "\n" ? newline : c === "\t" ? " " : "\uFFFD"));
}
