import { afterEach, expect, it, onTestFinished } from "vitest";
import { startExecutor, startScheduler, TASKS } from "../cli/support.js";
import { folderWith } from "../support/folder.js";
import { killProcesses, runCli } from "../support/process.js";
import { query, startPgBouncer, startPostgres } from "../support/servers/index.js";
import { describeWith } from "../support/stores.js";

afterEach(killProcesses);

describeWith(["postgres", "pgbouncer"], "the production page's set-up", () => {
  it("fires through PgBouncer, as a user that may not change tables", async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
    expect((await runCli(["migrate", "--store", postgres.url])).code).toBe(0);

    const url = Object.assign(new URL(postgres.url), { username: "node" });
    await query(postgres.url, `CREATE USER node PASSWORD '${url.password}'`);
    await query(postgres.url, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO node");
    const bouncer = await startPgBouncer({ ...postgres, url: url.href });
    onTestFinished(() => bouncer.stop());

    const cwd = folderWith({ "tasks.ts": TASKS, "jobs.yaml": "jobs: [{ name: echo, triggers: [{ every: 200ms }] }]" });
    const scheduler = await startScheduler(["--store", bouncer.url, "--jobs", "jobs.yaml"], { cwd });
    await startExecutor(["--scheduler", scheduler.url], { cwd });
    await expect
      .poll(async () => (await scheduler.api.runs.list({ state: "succeeded" })).items.length)
      .toBeGreaterThan(2);
    const { code, stderr } = await scheduler.process.kill("SIGTERM");
    expect([code, stderr]).toEqual([0, expect.not.stringContaining("permission denied")]);
  });
});
