import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { POOLS_NAMED, TASKS_NAMED } from "../../src/http/metrics/runs.js";
import { task } from "../../src/index.js";
import type { TestSchedulerOptions } from "../../src/testing/index.js";
import { startReceiver } from "../alerts/kit.js";
import { startKit } from "../scheduler/kit.js";
import { ROOT } from "../support/folder.js";
import { describeEachStore, type TestStore } from "../support/stores.js";
import { ADMIN_TOKEN } from "./kit.js";

async function start(options: TestSchedulerOptions = {}, store: TestStore | string = "memory:") {
  const { s } = await startKit(store, { listen: "0", adminToken: ADMIN_TOKEN, concurrency: 1, ...options });
  const scrape = async () => {
    const response = await fetch(`${s.url}/metrics`, { headers: { authorization: `Bearer ${ADMIN_TOKEN}` } });
    expect(response.headers.get("content-type")).toContain("text/plain; version=0.0.4");
    return (await response.text()).split("\n");
  };
  const backlog = async () => (await scrape()).filter((line) => line.startsWith("carillon_backlog"));
  return { s, scrape, backlog };
}

describe("metrics", () => {
  test("count outcomes, lateness and duration, and tell how the node stands", async () => {
    const { s, scrape } = await start();
    await s.runs.schedule("work", { data: { takes: "5s" } });
    await s.advance("2s");
    await s.runs.schedule("work", { data: { takes: "20s", fails: 1 } });
    await s.advance("4s");
    expect(await scrape()).toContain("carillon_open_runs 1");
    await s.advance("1m");
    const lines = await scrape();
    for (const line of [
      'carillon_runs_total{pool="default",outcome="succeeded"} 1',
      'carillon_runs_total{pool="default",outcome="failed"} 1',
      'carillon_runs_total{pool="default",outcome="lost"} 0',
      "# TYPE carillon_run_duration_seconds histogram",
      'carillon_run_duration_seconds_bucket{le="1",pool="default"} 0',
      'carillon_run_duration_seconds_bucket{le="5",pool="default"} 1',
      'carillon_run_duration_seconds_bucket{le="+Inf",pool="default"} 2',
      'carillon_run_duration_seconds_sum{pool="default"} 25',
      'carillon_run_lateness_seconds_bucket{le="2.5",pool="default"} 1',
      'carillon_run_lateness_seconds_sum{pool="default"} 3',
      'carillon_run_lateness_seconds_count{pool="default"} 2',
      'carillon_executors{pool="default",state="ready"} 1',
      "carillon_open_runs 0",
      "carillon_shards 120",
      "carillon_nodes 1",
      "carillon_ready 1",
      expect.stringMatching(/^process_resident_memory_bytes \d+/),
    ]) {
      expect(lines).toContainEqual(line);
    }
  });

  test("count each instant of a stretch that was missed", async () => {
    const { s, scrape } = await start();
    await s.jobs.put({ name: "work", triggers: [{ cron: "30 * * * *", misfire: "skip" }] });
    await s.jumpTo(new Date(+s.now() + 5 * 3_600_000));
    expect(await scrape()).toContain('carillon_missed_instants_total{pool="default"} 5');
  });

  test("name a bounded number of pools, and keep a name's text as text", async () => {
    const { s, scrape } = await start({ pool: 'a "b"\\' });
    await scrape();
    const runs = Array.from({ length: POOLS_NAMED + 20 }, (_, i) => ({ executor: `p${i}` }));
    for (const run of await s.runs.schedule("work", runs)) await s.runs.cancel(run);
    await s.settle();
    const lines = await scrape();
    expect(lines.filter((line) => /^carillon_runs_total.*outcome="cancelled"/.test(line))).toHaveLength(
      POOLS_NAMED + 1,
    );
    expect(lines).toContain('carillon_runs_total{pool=" other",outcome="cancelled"} 21');
    expect(lines).toContain('carillon_executors{pool="a \\"b\\"\\\\",state="ready"} 1');
  });

  test("tell tasks apart, from before their first run, and name a bounded number", async () => {
    const { s, scrape } = await start({ tasks: [task("quick", () => {})] });
    expect(await scrape()).toContain('carillon_task_runs_total{pool="default",task="quick",outcome="failed"} 0');
    await s.runs.schedule("quick");
    await s.runs.schedule("work", { data: { takes: "20s", fails: 1 } });
    await s.advance("1m");
    const names = Array.from({ length: TASKS_NAMED + 3 }, (_, i) => `typo${i}`);
    const typos = await Promise.all(names.map((name) => s.runs.schedule(name)));
    for (const run of typos) await s.runs.cancel(run);
    await s.settle();
    const lines = await scrape();
    for (const line of [
      'carillon_task_runs_total{pool="default",task="quick",outcome="succeeded"} 1',
      'carillon_task_runs_total{pool="default",task="quick",outcome="failed"} 0',
      'carillon_task_runs_total{pool="default",task="work",outcome="failed"} 1',
      'carillon_task_run_duration_seconds_bucket{le="15",pool="default",task="work"} 0',
      'carillon_task_run_duration_seconds_bucket{le="60",pool="default",task="work"} 1',
      'carillon_task_run_duration_seconds_sum{pool="default",task="work"} 20',
      'carillon_task_runs_total{pool="default",task=" other",outcome="cancelled"} 5',
      `carillon_runs_total{pool="default",outcome="cancelled"} ${names.length}`,
    ]) {
      expect(lines).toContain(line);
    }
  });

  test("count as backlog only what more executors would start", async () => {
    const { s, backlog } = await start({ concurrency: 3 });
    const long = { data: { takes: "1h" } };
    await s.jobs.put([
      { name: "overlaps", task: "work", ...long, overlap: "wait", triggers: [{ cron: "* * * * *" }] },
      { name: "unserved", executor: "absent", triggers: [{ cron: "2 * * * *" }] },
    ]);
    const limited = { ...long, limits: [{ concurrency: 1 }] };
    await s.runs.schedule("work", [limited, limited, { in: "1h" }]);
    await s.groups.pause("paused");
    await s.runs.schedule("work", { group: "paused" });
    await s.advance("3m");
    expect(await backlog()).toEqual([
      'carillon_backlog{pool="default"} 0',
      'carillon_backlog{pool="absent"} 1',
      'carillon_backlog_age_seconds{pool="default"} 0',
      'carillon_backlog_age_seconds{pool="absent"} 60',
    ]);

    await s.runs.schedule("work", long);
    await s.advance("10s");
    await s.runs.schedule("work", [{}, { limits: [{ name: "spare", concurrency: 5 }] }]);
    await s.advance("10s");
    expect(await backlog()).toEqual(
      expect.arrayContaining(['carillon_backlog{pool="default"} 2', 'carillon_backlog_age_seconds{pool="default"} 10']),
    );
  });

  test("are all that the shipped rules and dashboard ask for, with those labels and values", async () => {
    const { s, scrape } = await start();
    await s.alerts.putDestination("hook", (await startReceiver()).webhook);
    await s.runs.schedule("work", { data: { takes: "1h" }, limits: [{ concurrency: 1 }] });
    await s.settle();
    const series = ["up 1", ...(await scrape())];
    const read = (name: string): any => load(readFileSync(join(ROOT, "deploy", name), "utf8"));
    const { panels, templating } = read("grafana-dashboard.json");
    // Each query, and the text that names labels of its result.
    const queries: [string, string][] = [
      ...read("prometheus-rules.yaml").groups[0].rules.map((rule: any) => [
        rule.expr,
        JSON.stringify(rule.annotations),
      ]),
      ...panels.flatMap((panel: any) => panel.targets.map((target: any) => [target.expr, target.legendFormat ?? ""])),
      ...templating.list.slice(1).map(({ query }: any) => [query.replace(/label_values(.*), (\w+)/, "$1) by ($2"), ""]),
    ];
    const all = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((found) => found[1]!);
    for (const [query, text] of queries) {
      const bare = query.replace(/\{.*?\}|\[.*?\]|\bby \(.*?\)|\b(and|or)\b/g, "");
      const names = all(bare, /\b([a-z_]+)\b(?! *\()/g);
      const lines = names.map((name) => series.filter((line) => line.split(/[{ ]/)[0] === name));
      expect(names.length > 0 && lines.every((some) => some.length > 0), query).toBe(true);
      const labels = [
        ...all(query, /by \((.*?)\)/g).flatMap((list) => list.split(", ")),
        ...all(query, /(\w+)=~?"/g),
        ...all(text, /(?:\$labels\.|\{\{)(\w+)/g),
      ];
      const values = all(query, /((?:outcome|state)=~?".*?)"/g).flatMap((each) => each.split('"')[1]!.split("|"));
      const wanted = [...labels.map((label) => `${label}="`), ...values.map((value) => `="${value}"`)];
      // Prometheus adds these two.
      const present = `job="" instance="" ${lines.flat().join()}`;
      expect(
        wanted.filter((each) => !present.includes(each)),
        query,
      ).toEqual([]);
    }
  });
});

describeEachStore("metrics", (store) => {
  test("count a backlog that is longer than what a node keeps in memory", async () => {
    const { s, scrape, backlog } = await start({}, store);
    const heavy = { executor: "absent", data: { text: "x".repeat(60_000) } };
    const runs = [];
    for (let i = 0; i < 5; i++) runs.push(...(await s.runs.schedule("work", Array(50).fill(heavy))));
    await s.runs.schedule("work", { executor: "absent", in: "1h" });
    await s.runs.cancel(runs.at(-1)!);
    await s.advance("5s");
    expect(Number((await scrape()).find((line) => line.startsWith("carillon_open_runs"))!.split(" ")[1])).toBeLessThan(
      240,
    );
    expect(await backlog()).toEqual(
      expect.arrayContaining(['carillon_backlog{pool="absent"} 249', 'carillon_backlog_age_seconds{pool="absent"} 5']),
    );
  });
});
