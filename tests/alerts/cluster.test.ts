import sql from "sql-template-tag";
import { afterEach, expect, it } from "vitest";
import { reportOf } from "../../src/store/cluster/node-report.js";
import { at, startKit } from "../scheduler/kit.js";
import { killProcesses, startNode } from "../support/process.js";
import { describeEachStore } from "../support/stores.js";
import { openBeside, pass, startAlerting, startReceiver, WITH_SECRET } from "./kit.js";

const FAIL = { data: { fails: 99 } };
const PATIENT = { timeout: 60_000 };

/** Dies at the moment that a failure is committed, with another run under way. */
const CRASH = `
  import { startScheduler, task } from "${new URL("../../dist/index.js", import.meta.url).href}";
  const tasks = [
    task("hangs", () => new Promise(() => void s.jobs.run("fails"))),
    task("fails", () => Promise.reject(new Error("no"))),
  ];
  const s = await startScheduler({ store: process.argv[1], tasks, secret: "${WITH_SECRET.secret}" });
  s.on("run:finished", () => process.kill(process.pid, "SIGKILL"));
  await s.jobs.put([{ name: "hangs" }, { name: "fails" }]);
  await s.alerts.putDestination("hook", JSON.parse(process.argv[2]));
  await s.jobs.run("hangs");`;

afterEach(killProcesses);

describeEachStore(
  "alerts across nodes",
  (store) => {
    it("loses none to kill -9 just after a result's commit, and tells of the run lost with it", async () => {
      const [url, hook] = [await store.freshUrl(), await startReceiver()];
      const crash = startNode(["--input-type=module", "-e", CRASH, url, JSON.stringify(hook.webhook)]);
      expect(await crash.exited).toMatchObject({ signal: "SIGKILL" });
      const { s } = await startKit(url, { ...WITH_SECRET, now: new Date() });
      await expect.poll(async () => (await s.alerts.list()).total, PATIENT).toBe(2);
      await pass(s, "1m");
      expect(hook.payloads().map(({ data }) => data.opened)).toEqual([{ failed: 1, lost: 1 }]);
    }, 120_000);

    it("goes on retrying under the same id after a restart, and sees the recovery", async () => {
      const { s, url, hook } = await startAlerting(store);
      hook.answer = (response) => response.writeHead(500).end();
      await s.jobs.put({ name: "work" });
      await s.jobs.run("work", FAIL);
      await pass(s, "10s");
      await s.stop();

      hook.answer = (response) => response.end();
      const { s: next } = await startKit(url, { ...WITH_SECRET, now: at(20) });
      await next.jobs.run("work");
      await pass(next, "1m", "10s");
      expect(hook.summaries()).toEqual(["work failed", "work failed", "work succeeded after failing"]);
      expect(hook.requests[1]!.headers["webhook-id"]).toBe(hook.requests[0]!.headers["webhook-id"]);
    });

    it("sends one message for the failures on two nodes", async () => {
      const { s: a, url, hook } = await startAlerting(store);
      const { s: b } = await startKit(url, WITH_SECRET);
      const shards = async () => (await a.nodes.list()).map((node) => node.shards.length);
      await expect.poll(shards, PATIENT).toEqual([60, 60]);
      const triggers = [{ at: at(0) }];
      await a.jobs.put(Array.from({ length: 20 }, (_, i) => ({ name: `j${i}`, task: "work", triggers, ...FAIL })));
      await expect.poll(async () => (await b.alerts.list()).total, PATIENT).toBe(20);
      await Promise.all([a, b].map((s) => s.advance("10s")));
      await expect.poll(hook.summaries, PATIENT).toEqual(["20 jobs failed"]);
      await Promise.all([a, b].map((s) => s.settleAlerts()));
      expect(hook.requests).toHaveLength(1);
    }, 120_000);

    it("sends no heartbeat while the node is alive but cannot commit its fires", async () => {
      const [url, monitor] = [await store.freshUrl(), await startReceiver()];
      const { s } = await startKit(url, WITH_SECRET);
      const db = await openBeside(url);
      await db.run(sql`ALTER TABLE {counters} RENAME TO away`);
      await s.runs.schedule("work");
      await expect.poll(async () => reportOf((await db.one(sql`SELECT report FROM {nodes}`))!).faltering).toBe(true);
      await s.alerts.putDestination("monitor", { type: "heartbeat", url: monitor.url });
      for (let i = 0; i < 20; i++) await s.settleAlerts();
      expect(monitor.requests).toEqual([]);
      await db.run(sql`ALTER TABLE away RENAME TO {counters}`);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
