import sql from "sql-template-tag";
import { expect, it, onTestFinished, vi } from "vitest";
import { createLogger } from "../../src/runtime/logger.js";
import { Replanner } from "../../src/scheduler/replanner.js";
import { readPlannedRules, savePlannedRules } from "../../src/store/jobs/planned-rules.js";
import { openStore } from "../../src/store/open.js";
import { zoneRulesVersion } from "../../src/time/zone-rules.js";
import { describeEachStore, type TestStore } from "../support/stores.js";
import { at, startKit } from "./kit.js";

const HOUR = 3600;
const patiently = { timeout: 20_000 };

/** A store whose daily jobs, due at 16:00 UTC, were planned by a node that takes that hour to be `hour`. */
async function plannedElsewhere(store: TestStore, count: number, hour: number) {
  const { s, url } = await startKit(store);
  const triggers = [{ cron: "0 9 * * *", timeZone: "America/Vancouver" }];
  await s.jobs.put(Array.from({ length: count }, (_, i) => ({ name: `j${i}`, task: "work", triggers })));
  expect(await s.nodes.list()).toMatchObject([{ zoneRules: expect.stringMatching(/^20\d\d[a-z]$/) }]);
  await s.stop();
  const opened = await openStore({ store: url, cluster: "default", tablePrefix: "carillon_" });
  onTestFinished(() => opened.close());
  const { db } = opened;
  await db.run(sql`UPDATE {triggers} SET next_at = ${+at(hour * HOUR)}, wake_at = ${+at(hour * HOUR)}`);
  const hours = async () =>
    (await db.all<any>(sql`SELECT DISTINCT next_at FROM {triggers}`)).map((row) => new Date(row.next_at).getUTCHours());
  return { url, db, hours };
}

describeEachStore(
  "zone rules",
  (store) => {
    it("move the stored fires once all nodes have them, and no sooner", async () => {
      const { db, hours } = await plannedElsewhere(store, 450, 17);
      await savePlannedRules(db, zoneRulesVersion());
      const otherVersions = vi.fn((): (string | undefined)[] => [undefined]);
      const services = { db, now: () => +at(0), written() {} };
      const logger = createLogger({ level: "silent" });
      const replanner = new Replanner({ services, logger, otherVersions, isCoordinator: () => true });
      onTestFinished(() => replanner.stop());
      await expect.poll(() => (replanner.wake(), otherVersions.mock.calls.length), patiently).toBeGreaterThan(2);
      expect([await readPlannedRules(db), await hours()]).toEqual([undefined, [17]]);

      otherVersions.mockReturnValue([zoneRulesVersion()]);
      replanner.wake();
      await expect.poll(() => readPlannedRules(db), patiently).toBe(zoneRulesVersion());
      expect(await hours()).toEqual([16]);
    });

    it("fire a wall-clock time once, though a node with other rules planned it", async () => {
      const { url, db } = await plannedElsewhere(store, 1, 15);
      // So that only the shard's owner can correct it.
      await savePlannedRules(db, zoneRulesVersion());
      const { s, starts } = await startKit(url);
      await s.advance("2d");
      expect(starts()).toEqual([16 * HOUR, 40 * HOUR]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
