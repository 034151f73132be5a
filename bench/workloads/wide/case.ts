import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Api } from "carillon";
import type { Page } from "playwright-core";
import { tempDir } from "../../../tests/support/process.js";
import type { Setting } from "../../harness/contender.js";
import type { FireLog } from "../../harness/fires.js";

export const WAYS = [
  "library",
  "store",
  "http",
  "handler",
  "command",
  "browser",
  "firing",
  "transaction",
  "dev",
] as const;
export type Way = (typeof WAYS)[number];

/** One size of one case. The smaller sizes have been through the same store, each in a group of its own. */
export interface Scene extends Pick<Setting, "defer"> {
  api: Api;
  /** The URLs of the node and of its store. */
  url: string;
  store: string;
  size: number;
  group: string;
  log: FireLog;
}

export interface Case {
  name: string;
  /** Its largest size, as a share of --count. */
  share: number;
  /** Its input is the same at every size, and only what is stored beside it grows. */
  flat?: boolean;
  executors?: number;
  /** If not every way that it has a function for. */
  ways?: Way[];
  /** Not timed. */
  prepare?: (scene: Scene) => Promise<unknown>;
  /** Timed in the node's process, through `connect({ store })`, over HTTP, and through a mounted handler. */
  call?: (scene: Scene) => Promise<unknown>;
  /** The arguments of a command, which is timed from its start to its exit. */
  command?: (scene: Scene) => string[] | Promise<string[]>;
  /** Given the dashboard, signed in. Gives the milliseconds that it took. */
  browser?: (scene: Scene, page: Page) => Promise<number>;
  /** These give the milliseconds that they took: what the scheduler does by itself, an ORM's work, and `carillon dev`. */
  firing?: (scene: Scene) => Promise<number>;
  transaction?: (scene: Scene) => Promise<number>;
  dev?: (scene: Scene) => Promise<number>;
}

export function fileWith(name: string, text: string): string {
  const path = join(tempDir(), name);
  writeFileSync(path, text);
  return path;
}

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
