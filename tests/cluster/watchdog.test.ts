import { setTimeout as sleep } from "node:timers/promises";
import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { Activity } from "../../src/executor/watchdog/activity.js";
import { Watchdog } from "../../src/executor/watchdog/watchdog.js";
import { createLogger } from "../../src/runtime/logger.js";
import { saveHeartbeat } from "../../src/store/cluster/nodes.js";
import { openStore } from "../../src/store/open.js";
import { freshUrl } from "../support/stores.js";

it("lets a messenger that waits for SQLite's lock finish, since ending its thread would abort the process", async () => {
  const options = { store: await freshUrl("sqlite"), cluster: "default", tablePrefix: "carillon_" };
  const store = await openStore(options);
  onTestFinished(() => store.close());
  const other = { id: "other", label: "", address: null, standby: 0, started_at: 0, beat: 1, beat_at: 0, report: "{}" };
  await saveHeartbeat(store.db, other);
  const letters = () => store.db.all(sql`SELECT * FROM {mail}`);
  // An activity that never ticks is that of a blocked executor.
  const watchdog = new Watchdog({
    executor: { id: "blocked", activity: Activity.forConcurrency(1) },
    messenger: "scheduler/executors/mail-messenger.js",
    settings: { node: "node", ...options },
    mustFinish: true,
    logger: createLogger({ level: "silent" }),
  });
  await expect.poll(letters).toHaveLength(1);
  let stopped!: Promise<void>;
  await store.db.transaction(async () => {
    stopped = watchdog.stop();
    await sleep(2500);
  });
  await stopped;
  expect(await letters()).toEqual([]);
});
