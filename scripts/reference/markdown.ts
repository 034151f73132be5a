export const code = (text: string): string => `\`${text}\``;

/** A first word that is a value, such as `memory:`, keeps its case. */
export const capitalise = (text: string): string => text.replace(/^[a-z](?![a-z]*:)/, (first) => first.toUpperCase());

/** The fragment that leads to a heading. */
export const anchorOf = (heading: string): string =>
  `#${heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-")}`;

/** Cells are not padded, so that a change to one row is a change to one line. */
export function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [header, header.map(() => "---"), ...rows].map(line).join("\n");
}

/** Joins paragraphs, tables and headings, leaving out those that are empty. */
export const blocks = (...parts: (string | string[])[]): string => parts.flat().filter(Boolean).join("\n\n");
