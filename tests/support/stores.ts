import { join } from "node:path";
import { describe, inject, it } from "vitest";
import { tempDir } from "./cleanup.js";
import type { DatabaseKind } from "./global-setup.js";
import { findProgram, howToInstall, isOptional, type ProgramName } from "./programs.js";

export const STORE_KINDS = ["memory", "sqlite", "postgres", "mariadb", "mysql"] as const;
export type StoreKind = (typeof STORE_KINDS)[number];

export interface TestStore {
  kind: StoreKind;
  /** The URL of a new, empty store. */
  freshUrl(): Promise<string>;
}

const isServer = (kind: StoreKind): kind is DatabaseKind => kind !== "memory" && kind !== "sqlite";

export async function askGlobalSetup(what: DatabaseKind | "applications"): Promise<string> {
  const response = await fetch(inject("setupUrl") + what, { method: "POST" });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

/** The URL of a new, empty store. Its server is shared by the whole run: start your own to stop or crash one. */
export async function freshUrl(kind: StoreKind): Promise<string> {
  if (kind === "memory") return "memory:";
  if (kind === "sqlite") return `sqlite:${join(tempDir(), "carillon.db")}`;
  return askGlobalSetup(kind);
}

const announced = new Set<ProgramName>();

/** A suite that needs programs. Where one is missing it is skipped, or fails if CI=true. */
export function describeWith(programs: ProgramName[], name: string, suite: () => void): void {
  const missing = programs.filter((program) => !findProgram(program));
  if (missing.length === 0) return void describe(name, suite);
  const reason = missing.map(howToInstall).join("; ");
  if (process.env.CI === "true" && !missing.every(isOptional)) {
    return it(name, () => Promise.reject(new Error(reason)));
  }
  for (const program of missing.filter((each) => !announced.has(each))) {
    announced.add(program);
    process.stderr.write(`Skipping suites: ${howToInstall(program)}\n`);
  }
  it.skip(`${name}: ${reason}`);
}

function chosenKinds(): readonly string[] {
  const chosen = process.env.CARILLON_TEST_STORES?.match(/[^\s,]+/g) ?? STORE_KINDS;
  const unknown = chosen.find((kind) => !STORE_KINDS.includes(kind as StoreKind));
  if (unknown) throw new Error(`CARILLON_TEST_STORES names "${unknown}"; the kinds are ${STORE_KINDS.join(", ")}`);
  return chosen;
}

/** Runs a suite on each kind of store. `kinds` limits them, and so does CARILLON_TEST_STORES=memory,postgres. */
export function describeEachStore(
  name: string,
  suite: (store: TestStore) => void,
  { kinds = STORE_KINDS }: { kinds?: readonly StoreKind[] } = {},
): void {
  for (const kind of kinds) {
    const title = `${name} on ${kind}`;
    if (!chosenKinds().includes(kind)) {
      it.skip(`${title}: not in CARILLON_TEST_STORES`);
      continue;
    }
    describeWith(isServer(kind) ? [kind] : [], title, () => suite({ kind, freshUrl: () => freshUrl(kind) }));
  }
}
