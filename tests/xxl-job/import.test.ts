import { expect, it } from "vitest";
import { formatJobsFile, parseJobsFile } from "../../src/files/index.js";
import { task } from "../../src/index.js";
import { startTestScheduler } from "../../src/testing/index.js";
import { importXxlJob } from "../../src/xxl-job/import/index.js";
import { describeWith, freshUrl } from "../support/stores.js";
import { adminDatabase } from "./tables.js";

const NOW = Date.parse("2027-03-01T00:00:00Z");
const OPTIONS = { zone: "Asia/Shanghai", now: NOW };
const cron = (schedule_conf: string) => ({ schedule_type: "CRON", schedule_conf });
const imported = async (jobs: object[], options = {}) =>
  importXxlJob(await adminDatabase(jobs), { ...OPTIONS, ...options });

/** Applies the jobs by way of their file, and lists the runs of a day as `jobId time`. */
async function runsOfADay(jobs) {
  const runs: string[] = [];
  const work = task<any>(
    "work",
    ({ data, scheduledAt }) => void runs.push(`${data.jobId} ${scheduledAt.toISOString().slice(11, 19)}`),
  );
  const scheduler = await startTestScheduler({ tasks: [work], pool: "shop", now: new Date(NOW) });
  await scheduler.jobs.apply(parseJobsFile("jobs.yaml", formatJobsFile({ jobs }, "yaml")));
  await scheduler.advance("23h");
  await scheduler.stop();
  return runs.sort();
}

describeWith(["mariadb"], "importing from XXL-JOB", () => {
  it("carries every setting of a job", async () => {
    const { jobs, report } = await imported([
      {
        id: 12,
        ...cron("0 0 2 ? * 2-6"),
        job_desc: "关闭订单 🧾",
        author: "ops",
        executor_handler: " closeOrders ",
        executor_param: " 007\r\n",
        executor_route_strategy: "SHARDING_BROADCAST",
        executor_block_strategy: "COVER_EARLY",
        executor_timeout: 90,
        executor_fail_retry_count: 2,
        misfire_strategy: "FIRE_ONCE_NOW",
        trigger_status: 0,
      },
    ]);
    expect(parseJobsFile("jobs.yaml", formatJobsFile({ jobs }, "yaml")).jobs).toEqual([
      {
        group: "shop",
        name: "closeOrders-12",
        description: "关闭订单 🧾 (ops)",
        executor: "shop",
        task: "closeOrders",
        data: { param: " 007\r\n", jobId: 12 },
        route: "broadcast",
        overlap: "replace",
        timeout: "1m30s",
        retry: { maxAttempts: 3, backoff: "10s", maxBackoff: "10s" },
        triggers: [{ name: "schedule", cron: "0 0 2 ? * 2-6", timeZone: "Asia/Shanghai", misfire: "once" }],
        initial: { paused: true },
      },
    ]);
    expect(report).toBe("Imported 1 job (1 stopped) of 1 application.\n");
  });

  it("maps every route and blocking strategy", async () => {
    const routes = {
      FIRST: "first",
      LAST: "first",
      FAILOVER: "first",
      ROUND: "round-robin",
      LEAST_FREQUENTLY_USED: "round-robin",
      LEAST_RECENTLY_USED: "round-robin",
      RANDOM: "random",
      CONSISTENT_HASH: "consistent-hash",
      BUSYOVER: "least-busy",
      BY_WEIGHT: "round-robin",
    };
    const blocks = ["SERIAL_EXECUTION", "DISCARD_LATER", "COVER_EARLY", null];
    const { jobs, report } = await imported(
      Object.keys(routes).map((route, i) => ({
        executor_route_strategy: route,
        executor_block_strategy: blocks[i % 4],
      })),
    );
    expect(jobs.map(({ route }) => route)).toEqual(Object.values(routes));
    expect(jobs.slice(0, 4).map(({ overlap }) => overlap)).toEqual(["wait", "skip", "replace", "wait"]);
    expect(report).toContain('job 10: the route "BY_WEIGHT" is unknown');
  });

  it("fires what XXL-JOB would: in its zone, on its beat, and a child after each parent though it is stopped", async () => {
    const { jobs } = await imported([
      { ...cron("0 0 9 ? * 2"), child_jobid: "4, 1" },
      { schedule_type: "FIX_RATE", schedule_conf: "43200", trigger_next_time: NOW - 36_007_000, child_jobid: "4,4" },
      { ...cron("0 0 * * * ?"), trigger_status: 0, child_jobid: "4" },
      { ...cron("0 0 * * * ?"), trigger_status: 0 },
      { child_jobid: "6" },
      {},
    ]);
    expect(await runsOfADay(jobs)).toEqual([
      "1 01:00:00",
      "2 01:59:53",
      "2 13:59:53",
      "4 01:00:00",
      "4 01:59:53",
      "4 13:59:53",
    ]);
  });

  it("owes the instants from a cut-over, and none before", async () => {
    const hourly = cron("0 0 * * * ?");
    const { jobs, report } = await imported([hourly, { ...hourly, trigger_status: 0 }], {
      cutover: "2027-03-02T06:00",
    });
    expect(await runsOfADay(jobs)).toEqual(["1 22:00:00", "1 23:00:00"]);
    expect(report).toMatch(/\(1 stopped\)[^]*from 2027-03-01T22:00:00Z/);
  });

  it("reports what it cannot carry, and the rest still applies", async () => {
    const { jobs, report } = await imported([
      { glue_type: "GLUE_SHELL", glue_source: "echo secret", child_jobid: "6" },
      { glue_type: "GLUE_SHELL" },
      { job_group: 9 },
      { executor_handler: null },
      { ...cron("0 0 0 1 1 ? 2020"), child_jobid: "6,99,x" },
      { ...cron("0 0 * * *"), child_jobid: "5", alarm_email: "ops@example.com" },
      { ...cron("0 0/90 * * * ?"), job_group: 2 },
      { schedule_type: "FIX_RATE", schedule_conf: "0" },
      { ...cron("0 0 9 * * ?"), trigger_next_time: Date.parse("2027-03-01T09:00:00Z") },
    ]);
    for (const remark of [
      "jobs 1, 2: GLUE_SHELL is source code",
      "job 3: its executor group has been deleted",
      "job 4: it names no handler",
      'job 5: the job is imported without its schedule: "0 0 0 1 1 ? 2020" never fires again',
      'job 5: its child "99" is not an imported job',
      'job 5: its child "x" is not an imported job',
      'job 6: the job is imported without its schedule: "0 0 * * *" lacks fields',
      "job 6: it no longer runs after its parent 1",
      "job 6: its child 5 is not carried over, as that would close a cycle",
      "job 6: alarms to ops@example.com",
      "job 7: the job is imported without its schedule",
      "job 7: the addresses of bank were typed in (http://bank:9999/)",
      'job 8: the job is imported without its schedule: "0" is not a number of seconds',
      'job 9: XXL-JOB has stored the next fire 2027-03-01T09:00:00Z, which "0 0 9 * * ?" lacks in Asia/Shanghai',
    ]) {
      expect(report).toContain(remark);
    }
    expect(report + JSON.stringify(jobs)).not.toContain("secret");
    expect(await runsOfADay(jobs)).toEqual(["9 01:00:00"]);
  });

  it("says where a clock change makes a fire differ", async () => {
    const { report } = await imported([cron("0 30 2 * * ?")], { zone: "Europe/Berlin" });
    expect(report).toContain("job 1: Carillon fires at 2027-03-28T01:00:00Z, XXL-JOB next at 2027-03-29T00:30:00Z");
  });

  it("reads the tables of 2.2, by the admin's own JDBC URL", async () => {
    const url = await adminDatabase([{ job_cron: "0 0 0 * * ? *" }], "2.2");
    const { jobs } = await importXxlJob(
      `jdbc:${url}?useUnicode=true&characterEncoding=UTF-8&autoReconnect=true`,
      OPTIONS,
    );
    expect(jobs[0].triggers).toEqual([
      { name: "schedule", cron: "0 0 0 * * ? *", timeZone: "Asia/Shanghai", misfire: "skip" },
    ]);
  });

  it("takes one application, and refuses what leaves it nothing or a guess", async () => {
    const url = await adminDatabase([{ ...cron("0 0 0 * * ?"), child_jobid: "2" }, { job_group: 2 }]);
    expect((await importXxlJob(url, OPTIONS)).jobs[1].triggers).toEqual([
      { name: "after-1", dependsOn: [{ group: "shop", name: "work-1" }] },
    ]);
    expect(await importXxlJob(url, { apps: ["bank"] })).toMatchObject({
      jobs: [{ name: "work-2", triggers: [] }],
      report: expect.stringContaining("job 2: it no longer runs after its parent 1"),
    });
    await expect(importXxlJob(url, {})).rejects.toThrow("say which that is with --zone");
    await expect(importXxlJob(url, { zone: "CST" })).rejects.toThrow("--zone");
    await expect(importXxlJob(url, { apps: ["shops"] })).rejects.toThrow(/no job is of "shops".*shop/);
    await expect(imported([{ glue_type: "GLUE_GROOVY" }])).rejects.toThrow(/No job was found[^]*GLUE_GROOVY/);
    await expect(importXxlJob(await freshUrl("mariadb"), OPTIONS)).rejects.toThrow("must name the admin's database");
  });
});
