import { expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { Retention } from "../../src/scheduler/retention.js";
import { deleteChanges, readSignalIds, sendUpstreamSignals } from "../../src/store/changes.js";
import { openStore } from "../../src/store/open.js";
import { describeEachStore } from "../support/stores.js";
import { at, historyOf, startKit, storyOf } from "./kit.js";

describeEachStore("retention", (store) => {
  it("deletes by age by default, keeps failures longer and never touches unfinished runs", async () => {
    const { s } = await startKit(store, { retention: undefined });
    await s.runs.schedule("work", [{}, { data: { fails: 1 } }, { data: { takes: "99d" } }, { executor: "absent" }]);
    const states = async () => (await historyOf(s)).map((run) => run.state).sort();
    await s.advance("6d");
    expect(await states()).toEqual(["failed", "pending", "running", "succeeded"]);
    await s.advance("2d");
    await expect.poll(states).toEqual(["failed", "pending", "running"]);
    await s.advance("23d");
    await expect.poll(states).toEqual(["pending", "running"]);
  });

  it("caps each job's runs, keeping earlier failures and leaving other jobs alone", async () => {
    const { s } = await startKit(store, { retention: { maxRunsPerJob: 2 } });
    await s.jobs.put([
      { name: "work", triggers: [{ every: "1s" }, { at: at(2.5), data: { fails: 1 } }] },
      { name: "rare", task: "work", triggers: [{ every: "1h" }] },
    ]);
    await s.advance("20s");
    await expect.poll(() => storyOf(s, "work")).toEqual(["2.5 failed", "19 succeeded", "20 succeeded"]);
    expect(await storyOf(s, "rare")).toEqual(["0 succeeded"]);
  });

  it("caps runs that end long after they were fired", async () => {
    const { s } = await startKit(store, { retention: { maxRunsPerJob: 1 } });
    await s.jobs.put([
      { name: "work", overlap: "allow", data: { takes: "1m" }, triggers: [{ every: "1s", repeat: 2 }] },
      { name: "quick", task: "work", triggers: [{ every: "3s", repeat: 1 }] },
    ]);
    await s.advance("3s");
    await expect.poll(() => storyOf(s, "quick")).toEqual(["3 succeeded"]);
    await s.advance("2m");
    await expect.poll(() => storyOf(s, "work")).toEqual(["2 succeeded"]);
  });

  it("forgets a deleted job once its history has gone", async () => {
    const { s } = await startKit(store, { retention: { maxAge: "1d", failureMaxAge: "1d" } });
    const jobs = [
      { name: "gone", task: "work", triggers: [{ at: at(0) }] },
      { name: "busy", task: "work", data: { takes: "9d", stubborn: true }, triggers: [{ at: at(0) }] },
    ];
    await s.jobs.put(jobs);
    await s.settle();
    for (const { name } of jobs) await s.jobs.delete(name);
    const isKnown = (job: string) =>
      s.jobs.explain(job, { at: at(0) }).then(Boolean, (error) => error.code !== "not-found");
    await s.advance("2d");
    await expect.poll(() => isKnown("gone")).toBe(false);
    expect(await isKnown("busy")).toBe(true);
    await s.advance("9d");
    await expect.poll(() => isKnown("busy")).toBe(false);
  });
});

describeEachStore(
  "retention after a long downtime",
  (store) => {
    it("deletes nothing until dependents have heard of the runs from before", async () => {
      const url = await store.freshUrl();
      const { s } = await startKit(url);
      await s.runs.schedule("work");
      await s.settle();
      await s.stop();
      const opened = await openStore({ store: url, cluster: "default", tablePrefix: "carillon_" });
      const { db } = opened;
      const client = connect({ store: url });
      await sendUpstreamSignals(db, [[1, +at(0)]]);

      let passes = 0;
      const policy = { maxAge: 1000, failureMaxAge: 1000, maxRunsPerJob: 10 };
      const logger = createLogger({ level: "silent" });
      const retention = new Retention({
        ...policy,
        db,
        logger,
        now: () => +at(100),
        isCoordinator: () => ++passes > 0,
      });
      onTestFinished(() =>
        retention
          .stop()
          .then(() => Promise.all([opened.close(), client.close()]))
          .then(() => {}),
      );
      await expect.poll(() => passes).toBeGreaterThan(1);
      expect(await historyOf(client)).toHaveLength(1);
      await deleteChanges(db, [(await readSignalIds(db)).oldest!]);
      await expect.poll(() => historyOf(client)).toEqual([]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
