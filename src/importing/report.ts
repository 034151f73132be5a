/** The parts of what an importer tells its user. */

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Names come from elsewhere, and must not be able to break a line or steer a terminal. */
const printable = (text: string): string =>
  text.replace(/\p{Cc}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

export function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ["", title, ...[...new Set(lines)].map((line) => `  - ${printable(line)}`)] : [];
}
