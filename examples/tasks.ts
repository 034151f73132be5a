// Run with: npx carillon dev examples/tasks.ts
import { setTimeout as sleep } from "node:timers/promises";
import { task } from "carillon";

export const hello = task("hello", { every: "2s" }, ({ scheduledAt, log }) => {
  log.info(`Hello from ${scheduledAt.toISOString()}`);
});

// The first attempt of each run fails, to show a retry.
export const sync = task(
  "sync",
  { cron: "0/15 * * * * ?", retry: { maxAttempts: 3, backoff: "2s" } },
  async ({ attempt, signal }) => {
    await sleep(300, undefined, { signal });
    if (attempt === 1) throw new Error("the other side is busy (this example fails on purpose)");
    return { synced: 42 };
  },
);

// To see it before nine on a weekday: npx carillon jobs run report
export const report = task(
  "report",
  { cron: "0 9 * * MON-FRI", timeZone: "Europe/Berlin" },
  async ({ log, signal }) => {
    for (const region of ["north", "east", "south", "west"]) {
      await sleep(1000, undefined, { signal });
      log.info(`Summed up the ${region}`);
    }
  },
);
