import { readFileSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/index.js";
import { startNginx } from "../support/servers/index.js";
import { describeWith } from "../support/stores.js";
import { ADMIN_TOKEN, serve } from "./kit.js";

async function serveUnderPrefix() {
  const served = await serve();
  const documented = /```nginx\n([^`]+)```/.exec(readFileSync("docs/production/deploying.md", "utf8"))![1]!;
  const nginx = await startNginx(documented.replace("http://127.0.0.1:7420", served.url));
  onTestFinished(() => nginx.stop());
  return { ...served, client: connect({ url: `${nginx.url}/carillon`, token: ADMIN_TOKEN }) };
}

describeWith(["nginx"], "under a path prefix behind nginx, set up as the manual says", () => {
  it("every name reaches its own job, trigger and group", async () => {
    const { client, scheduler } = await serveUnderPrefix();
    const names = ["eu/settle", "/a//b/", "../../x", "a\\b", "-", "a%2Fb", "50% + 1?#;&=", "结算 🔔"];
    const jobs = names.map((name) => ({ group: name, name }));
    await client.jobs.put(jobs.map((job) => ({ ...job, task: "echo" })));
    for (const job of jobs) {
      await client.triggers.put(job, job.name, { cron: "@yearly" });
      await client.jobs.pause(job);
      const stored = { ...job, triggers: [{ name: job.name }], status: { paused: true } };
      expect([await client.jobs.get(job), await scheduler.jobs.get(job)]).toMatchObject([stored, stored]);
      await client.groups.delete(job.group);
    }
    expect((await scheduler.jobs.list()).items).toEqual([]);
  });

  it("a name that spells another route does not take it", async () => {
    const { client } = await serveUnderPrefix();
    await client.jobs.put([{ name: "a", triggers: [{ name: "b", cron: "@yearly" }] }, { name: "a/triggers/b" }]);
    await client.jobs.delete("a/triggers/b");
    expect((await client.jobs.list()).items).toMatchObject([{ name: "a", triggers: [{ name: "b" }] }]);
  });
});
