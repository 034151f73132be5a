import { raw } from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { FINISHED_STATES } from "../../src/model/run.js";
import { listJobs } from "../../src/store/jobs/listing.js";
import { readJobsOfGroup } from "../../src/store/jobs/rows.js";
import { TriggerScan } from "../../src/store/jobs/trigger-scan.js";
import { readChildHeads } from "../../src/store/runs/children.js";
import { sampleLatestSuccesses } from "../../src/store/runs/durations.js";
import { readFromLanes } from "../../src/store/runs/lanes.js";
import { listAllRuns } from "../../src/store/runs/listing.js";
import { listAuditRowsOfJob } from "../../src/store/security/audit.js";
import type { Table } from "../../src/store/table.js";
import { audit, jobs, openRuns, runs, stepChildren, triggers } from "../../src/store/tables.js";
import { describeWith, freshUrl } from "../support/stores.js";
import { open } from "./kit.js";

const ROWS = 20_000;
const MIDDLE = ROWS / 2;
const nameOf = (i: number) => String(i).padStart(6, "0");

/** Rows that are all alike, but for what `own` gives each. */
function rowsFor({ columns }: Table, own: (i: number) => object): any[] {
  const alike = Object.entries(columns).map(([name, type]) => [name, /int/.test(type) ? 1 : "a"]);
  return Array.from({ length: ROWS }, (_, i) => ({ ...Object.fromEntries(alike), ...own(i) }));
}

describeWith(["mariadb"], "a page in the middle of a long list, on MariaDB", () => {
  it("is read without the rows before it", async () => {
    const db = (await open(await freshUrl("mariadb"))).db.separate({ size: 1, deadline: 60_000 });
    onTestFinished(() => db.close());
    const contents: [Table, (i: number) => object][] = [
      [runs, (i) => ({ id: nameOf(i), state: "succeeded", finished_at: i })],
      [openRuns, (i) => ({ id: nameOf(i), state: "pending", cancelled: 0 })],
      [jobs, (i) => ({ id: i, name: nameOf(i) })],
      [triggers, (i) => ({ job_id: i })],
      [stepChildren, (i) => ({ ordinal: i })],
      [audit, () => ({ operation: "jobs.pause" })],
    ];
    for (const [table, own] of contents) await db.insert(table, rowsFor(table, own));
    await db.all(raw(`ANALYZE TABLE ${contents.map(([{ name }]) => `{${name}}`).join()}`));

    const id = nameOf(MIDDLE);
    const limit = 100;
    const history = { groups: undefined, states: FINISHED_STATES, limit, after: { id, finished: MIDDLE } };
    const shards = Array.from({ length: 120 }, (_, i) => i);
    const scan = new TriggerScan();
    await scan.next(db, shards, 1, MIDDLE);
    const group = readJobsOfGroup(db, "a");
    for (let read = 0; read < MIDDLE;) read += (await group.next()).value.length;
    const pages: Record<string, () => Promise<unknown[]>> = {
      history: () => listAllRuns(db, history),
      "a group's history": () => listAllRuns(db, { ...history, groups: ["a"] }),
      "a pool's history": () => listAllRuns(db, { ...history, pool: "a" }),
      "pending runs": () => listAllRuns(db, { ...history, states: ["pending"], after: { id, wake: 1 } }),
      durations: () => sampleLatestSuccesses(db, { before: MIDDLE, limit }),
      lane: async () =>
        (await readFromLanes(db, [{ lane: "a", wake_at: 1, precedence: 1, id, size: limit }], shards))[0]!,
      jobs: () => listJobs(db, { groups: undefined, after: ["a", id], limit }),
      "a group's first jobs": () => listJobs(db, { groups: ["a"], limit }),
      "a group's jobs": async () => (await group.next()).value,
      triggers: () => scan.next(db, shards, 1, limit),
      children: () => readChildHeads(db, { run_id: "a", step: 1, ordinal: MIDDLE }, limit),
      "a job's changes": () =>
        listAuditRowsOfJob(db, { group: "a", name: "a" }, { from: 0, until: undefined }, { after: MIDDLE, limit }),
    };
    const rowsExamined = async () => {
      const counts = await db.all<{ Value: string }>(
        raw(
          "SHOW SESSION STATUS WHERE variable_name IN ('Handler_read_next', 'Handler_read_prev', 'Handler_icp_attempts')",
        ),
      );
      return counts.reduce((sum, { Value }) => sum + Number(Value), 0);
    };
    for (const [name, read] of Object.entries(pages)) {
      const before = await rowsExamined();
      expect.soft((await read()).length, name).toBeGreaterThanOrEqual(limit);
      expect.soft((await rowsExamined()) - before, name).toBeLessThan(MIDDLE / 4);
    }
  });
});
