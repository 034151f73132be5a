/** Progress goes to standard error and tables to standard output, which is Markdown. */
import type { Options } from "./options.js";

/** Measurements by their column's heading. */
export type Figures = Record<string, number>;

export function format(value: number | undefined): string {
  if (value === undefined || Number.isNaN(value)) return "–";
  const digits = Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en", digits);
}

export function progress(subject: string, figures: Figures): void {
  const parts = Object.entries(figures).map(([name, value]) => `${name} ${format(value)}`);
  console.error(`${subject}: ${parts.join("; ")}`);
}

export function printTable(title: string, headings: string[], rows: (string | number | undefined)[][]): void {
  const cells = [headings, ...rows].map((row) => row.map((cell) => (typeof cell === "string" ? cell : format(cell))));
  const widths = headings.map((_, i) => Math.max(3, ...cells.map((row) => row[i]!.length)));
  const rule = widths.map((width) => "-".repeat(width));
  const lines = cells.toSpliced(1, 0, rule).map((row) => row.map((cell, i) => cell.padEnd(widths[i]!)).join(" | "));
  console.log(`\n### ${title}\n\n${lines.map((line) => `| ${line} |`).join("\n")}\n`);
}

export function printFigures(title: string, rows: Map<string, Figures>): void {
  const headings = [...new Set([...rows.values()].flatMap(Object.keys))];
  const cells = [...rows].map(([name, figures]) => [name, ...headings.map((heading) => figures[heading])]);
  printTable(title, ["", ...headings], cells);
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** Measures the entrants in turn, round after round, so that a noisy spell falls on all alike. Gives their medians. */
export async function compare<Entrant extends { name: string }>(
  title: string,
  entrants: Entrant[],
  { peers, runs = peers ? 5 : 1 }: Options,
  measure: (entrant: Entrant) => Promise<Figures>,
): Promise<Map<string, Figures>> {
  const results = new Map(entrants.map(({ name }) => [name, [] as Figures[]]));
  for (let run = 1; run <= runs; run++) {
    for (const entrant of entrants) {
      const figures = await measure(entrant);
      progress(`${entrant.name}, run ${run} of ${runs}`, figures);
      results.get(entrant.name)!.push(figures);
    }
  }
  const medianOf = (all: Figures[]): Figures =>
    Object.fromEntries(
      all.flatMap(Object.keys).map((key) => [key, median(all.flatMap((figures) => figures[key] ?? []))]),
    );
  const medians = new Map([...results].map(([name, all]) => [name, medianOf(all)]));
  printFigures(runs > 1 ? `${title} (medians of ${runs} runs)` : title, medians);
  return medians;
}

/** A figure and its bounds, which are lower ones unless `atMost`. A NaN, as from a peer not run, is left out. */
export interface Target {
  name: string;
  value: number;
  must: number;
  aim?: number;
  atMost?: boolean;
}

export function ratio(medians: Map<string, Figures>, figure: string, ours: string, theirs: string): number {
  return (medians.get(ours)?.[figure] ?? NaN) / (medians.get(theirs)?.[figure] ?? NaN);
}

export function printTargets(targets: Target[]): void {
  const rows = targets
    .filter(({ value }) => !Number.isNaN(value))
    .map(({ name, value, must, aim, atMost }) => {
      const meets = (bound = NaN): boolean => (atMost ? value <= bound : value >= bound);
      const show = (bound?: number): string => (bound === undefined ? "" : `${atMost ? "≤" : "≥"} ${format(bound)}`);
      return [name, value, show(must), show(aim), meets(aim) ? "aim met" : meets(must) ? "met" : "SHORT"];
    });
  if (rows.length > 0) printTable("Targets", ["", "Measured", "Must reach", "Aim", "Verdict"], rows);
}
