/** Results go to standard output and everything else to standard error. Nothing here lets text drive a terminal. */
import { CONTROLS, printable } from "../../runtime/printable.js";

export type Cell = string | number | null | undefined;

/** A cell wider than this pushes its own row out of line, rather than widening every other. */
const WIDEST_COLUMN = 60;
const PROGRESS_AFTER = 1000;
const PROGRESS_EVERY = 250;

export function print(text: string): void {
  if (text !== "") process.stdout.write(`${printable(text, "\n")}\n`);
}

export function note(text: string): void {
  process.stderr.write(`${printable(text, "\n")}\n`);
}

/** For JSON, or YAML that quotes such text: there an escape means the same as the character. */
export function printFile(text: string): void {
  const escape = (c: string): string => (c === "\n" ? c : `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
  process.stdout.write(text.replace(CONTROLS, escape));
}

export function printJson(value: unknown, indent = 2): void {
  printFile(`${JSON.stringify(value, null, indent)}\n`);
}

/** The start of a text that may be long. */
export function brief(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/\p{Cs}$/u, "")}…`;
}

/** Lines up rows, counting Chinese and emoji as the two columns that they take. A heading is just the first row. */
export async function table(rows: Cell[][]): Promise<string> {
  const texts = rows.map((row) => row.map((cell) => printable(String(cell ?? "-"), " ")));
  // Loading it takes a tenth of a short command's time.
  const isPlain = texts.every((row) => row.every((text) => /^[ -~]*$/.test(text)));
  const widthOf = isPlain ? (text: string): number => text.length : (await import("string-width")).default;
  const measured = texts.map((row) => row.map((text) => widthOf(text)));
  const widths: number[] = [];
  for (const row of measured) {
    row.forEach((width, i) => (widths[i] = Math.max(widths[i] ?? 0, Math.min(width, WIDEST_COLUMN))));
  }
  const line = (row: string[], r: number): string =>
    row
      .map((text, i) => text + " ".repeat(Math.max(widths[i]! - measured[r]![i]!, 0)))
      .join("  ")
      .trimEnd();
  return texts.map(line).join("\n");
}

/** A table with a column for each key of `columns`, or the sentence `none` if there are no items. */
export async function listing<Item>(
  items: readonly Item[],
  none: string,
  columns: Record<string, (item: Item) => Cell>,
): Promise<string> {
  if (items.length === 0) return none;
  const cells = Object.values(columns);
  return table([Object.keys(columns), ...items.map((item) => cells.map((cell) => cell(item)))]);
}

/** Labels beside their values. Those without a value are left out. */
export function details(fields: Record<string, Cell>): Promise<string> {
  return table(Object.entries(fields).filter(([, value]) => value !== undefined && value !== null));
}

/** An ISO instant, without milliseconds if they are zero. */
export function time(instant: string | null | undefined): string | undefined {
  return instant?.replace(".000Z", "Z");
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** On a terminal, shows `label` and the time taken once `work` has gone on for a second. `work` may change the label. */
export async function withProgress<T>(
  label: string,
  work: (update: (label: string) => void) => Promise<T>,
): Promise<T> {
  const { stderr } = process;
  const started = performance.now();
  let shown = false;
  const draw = (): void => {
    const elapsed = performance.now() - started;
    if (!stderr.isTTY || elapsed < PROGRESS_AFTER) return;
    shown = true;
    stderr.write(`\r${printable(label, " ")} (${Math.floor(elapsed / 1000)} s)\x1b[K`);
  };
  const timer = setInterval(draw, PROGRESS_EVERY);
  try {
    return await work((text) => (label = text));
  } finally {
    clearInterval(timer);
    if (shown) stderr.write("\r\x1b[K");
  }
}
