/** The store that 0.1.0 wrote. See fixtures/0.1.0/README.md, and make.mjs there for what is in it. */
import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { task } from "../../src/index.js";
import * as initial from "../../src/store/migrations/001-initial.js";
import { MIGRATIONS } from "../../src/store/migrations/list.js";
import { openStore } from "../../src/store/open.js";
import { startTestScheduler, type TestSchedulerOptions } from "../../src/testing/index.js";
import type { TestStore } from "../support/stores.js";
// @ts-expect-error It is JavaScript, so that 0.1.0 can run it too.
import { tasksOf } from "./fixtures/0.1.0/tasks.mjs";

export interface Call {
  job?: string;
  at: string;
  attempt: number;
  data: any;
  state?: any;
  upstream: any;
}

const read = (name: string) => readFileSync(new URL(`fixtures/0.1.0/${name}`, import.meta.url), "utf8");

/** What 0.1.0 itself said about the store, and the `calls` that it made in the seven days after `now`. */
export const seen: Record<string, any> & { calls: Call[] } = JSON.parse(read("seen.json"));

/** The URL of a store as 0.1.0 left it. `edit` may change the rows' text, as to point a destination at a test's server. */
export async function releasedStore(store: TestStore, edit = (text: string) => text): Promise<string> {
  const url = await store.freshUrl();
  const lines = edit(read("rows.jsonl")).trim().split("\n");
  const rows = lines.map((line) => JSON.parse(line) as [string, object]);
  const old = await openStore({ store: url, cluster: "default", tablePrefix: "carillon_" }, MIGRATIONS.slice(0, 1));
  await old.db.transaction(async (tx) => {
    await tx.delete(initial.settings, ["store-id", "next-job", "alerts-lock", "definitions-lock"]);
    for (const table of initial.tables) {
      const nulls = Object.fromEntries(Object.keys(table.columns).map((name) => [name, null]));
      const own = rows.filter(([name]) => name === table.name).map(([, row]) => ({ ...nulls, ...row }));
      await tx.insert(table, own as never[], table === initial.shards ? { replace: ["epoch"] } : undefined);
    }
  });
  await old.close();
  return url;
}

/** Today's scheduler on that store, at the moment when 0.1.0 stopped, with the same tasks. */
export async function upgrade(url: string, options: TestSchedulerOptions = {}) {
  const calls: Call[] = [];
  const s = await startTestScheduler({ store: url, now: seen.now, tasks: tasksOf(task, calls), ...options });
  onTestFinished(() => s.stop());
  /** The instants for which a job of the default group has been called since the upgrade. */
  const instantsOf = (name: string) => calls.filter(({ job }) => job === `default/${name}`).map(({ at }) => at);
  return { s, calls, instantsOf };
}
