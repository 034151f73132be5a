import type { FireLog, Load } from "./fires.js";
import type { Options } from "./options.js";
import type { Figures } from "./report.js";
import type { Store } from "./stores.js";
import type { Roles } from "./usage.js";

/** Runs are scheduled `inRow` at a time for each of `count` keys in turn, or each for any key. A key may have two running at once. */
export interface Keys {
  count: number;
  inRow: number | "at random";
}

export interface Setting {
  options: Options;
  log: FireLog;
  /** Given for a steady load: how many seconds of history to keep. */
  keepSeconds?: number;
  /** Given for work with limits. */
  keys?: Keys;
  /** Registers something to undo when the trial ends, however it ends. */
  defer: (release: () => Promise<unknown>) => void;
}

export interface Running {
  store: Pick<Store, "url" | "roles" | "tidy">;
  roles: Roles;
  /** A queue has no schedules, and is given a job for each fire beforehand. */
  addsEveryFire?: boolean;
  add(load: Load): Promise<unknown>;
  /** Whether the store has the result of every handler that has started. */
  isSettled(): Promise<boolean>;
  /** Throws unless the history holds the load's every fire. `earlier` fires came before it. */
  checkHistory?(load: Load, earlier: number): Promise<Figures>;
  /** Runs a parent of this many children, and resolves to the sum of their results. */
  runParent?(count: number): Promise<number>;
  /** Starts the profilers, or stops them. */
  toggleProfile?(): Promise<void>;
}

export interface Contender {
  name: string;
  /** A burst that it gets through in seconds, if the full one would take it minutes. */
  largestBurst?: number;
  /** Where the search for its highest steady rate starts. */
  likelyRate: number;
  start(setting: Setting): Promise<Running>;
}

/** Runs `work`, and then what it deferred, last first. */
export async function scoped<T>(work: (defer: Setting["defer"]) => Promise<T>): Promise<T> {
  const releases: (() => Promise<unknown>)[] = [];
  try {
    return await work((release) => void releases.push(release));
  } finally {
    for (const release of releases.reverse()) await release();
  }
}
