import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { createConnection } from "mysql2/promise";
import { Client } from "pg";
import { beforeAll, expect, it } from "vitest";
import { quartzFields, whyQuartzRejects } from "../../src/quartz/cron-syntax.js";
import { inSnapshot, parseAddress } from "../../src/importing/connection.js";
import { checkSchedule, compileSchedule } from "../../src/time/index.js";
import { saved } from "../files/scratch.js";
import { tempDir } from "../support/cleanup.js";
import { programPath } from "../support/programs.js";
import { describeEachStore, describeWith } from "../support/stores.js";
import { fixture, imported, NOW } from "./support.js";

const JARS = ["quartz2", "slf4j-api", "slf4j-nop", "postgresql", "mariadb-java-client"];
const YEAR_END = NOW + 366 * 86_400_000;
const MAIN = { zone: "Europe/Berlin", schedulerName: "Main Scheduler" };
const RANDOM_TRIGGERS = process.env.CARILLON_TEST_QUARTZ_TRIGGERS ?? "120";

function jdbc(url) {
  const { protocol, host, pathname, username, password } = new URL(url);
  return `jdbc:${protocol === "mysql:" ? "mariadb" : "postgresql"}://${host}${pathname}?user=${username}&password=${password}`;
}

const java = (...args) =>
  promisify(execFile)(programPath("java"), ["-XX:TieredStopAtLevel=1", ...args], { maxBuffer: 1e9, timeout: 80_000 });
let classPath;

async function compileRealQuartz() {
  const classes = tempDir();
  classPath = [classes, ...JARS.map((jar) => `/usr/share/java/${jar}.jar`)].join(":");
  const source = fileURLToPath(new URL("RealQuartz.java", import.meta.url));
  await java("com.sun.tools.javac.Main", "-encoding", "UTF-8", "-cp", classPath, "-d", classes, source);
}

async function realQuartz(command, url, ...args) {
  const { stdout } = await java("-Dfile.encoding=UTF-8", "-cp", classPath, "RealQuartz", command, jdbc(url), ...args);
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

async function execute(url, sql) {
  const client = url.startsWith("mysql")
    ? await createConnection({ uri: url, multipleStatements: true })
    : new Client(url);
  if (client instanceof Client) await client.connect();
  await client.query(sql).finally(() => client.end());
}

/** Carillon's fires for the trigger of this name, from the instant that the file gives it. */
function firesOf({ jobs, calendars, trigger }, name, count) {
  if (!trigger(name)) return [];
  const from = jobs.map((job) => job.initial?.triggers[name]?.from).find(Boolean);
  const schedule = compileSchedule(trigger(name), { anchor: NOW, calendars: new Map(Object.entries(calendars)) });
  const fires = [];
  let fire = schedule.next(from ? Date.parse(from) - 1 : NOW);
  for (; fire !== null && fires.length < count; fire = schedule.next(fire)) fires.push(fire);
  return fires;
}

function reportedDifference(report, name) {
  const line = report
    .split("\n")
    .find((each) => /^ {2}- trigger DEFAULT\.([^: ]+).* fires at /.exec(each)?.[1] === name);
  return line && Date.parse(/fires at (\S+Z)/.exec(line)[1]);
}

function succeeds(work) {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}

function suite({ kind, freshUrl }) {
  let url, quartz, result;
  beforeAll(async () => {
    url = await freshUrl();
    quartz = await realQuartz("fill", url, String(kind.length), RANDOM_TRIGGERS);
    result = await imported([url], MAIN);
  });

  it("fires when Quartz does, up to exactly the difference that it reports", () => {
    const live = quartz.filter(({ fires }) => fires.length > 0);
    let alike = 0;
    for (const { name, fires } of live) {
      const ours = firesOf(result, name, fires.length + 1);
      const first = ours.map((fire, i) => fire === fires[i]).indexOf(false);
      const index = first < 0 ? ours.length : first;
      const parting = Math.min(ours[index] ?? Infinity, fires[index] ?? Infinity);
      const reported = reportedDifference(result.report, name);
      expect
        .soft(reported, `${name} ${JSON.stringify(result.trigger(name))}`)
        .toBe(parting <= YEAR_END ? parting : undefined);
      if (reported !== undefined) continue;
      alike++;
      // The first 50 of a rare trigger reach past the year that the report covers.
      if (!name.startsWith("random")) expect.soft(ours.slice(0, 50), name).toEqual(fires.slice(0, 50));
    }
    expect(alike).toBeGreaterThan(live.length / 3);
    expect(live.length - alike).toBeGreaterThan(10);
  });

  it("names the causes", () => {
    expect(result.report).toContain(
      "gap: Carillon fires at 2030-03-31T01:00:00Z, Quartz next at 2030-04-01T00:30:00Z (a clock change)",
    );
    expect(result.report).toMatch(/month-end: Quartz fires at 2030-03-28T09:00:00Z, .*a month's end/);
    expect(result.report).toMatch(/names: .*reads "0 0 9 1 JAN \?"/);
    expect(result.report).toMatch(/with-lunch: .*excludes midnight/);
    expect(result.report).toContain("with-tokyo: Quartz reads its calendar in Asia/Tokyo");
  });

  it("carries over flags, instructions, priorities, pauses and repeats", () => {
    expect(result.job("report")).toMatchObject({ group: "default", task: "Report", overlap: "allow" });
    expect(result.job("report").recover).toBeUndefined();
    expect(result.job("settle")).toMatchObject({
      group: "billing",
      task: "Settle",
      overlap: "wait",
      recover: true,
      triggers: [
        {
          name: "it's \\ 结算",
          timeZone: "America/Los_Angeles",
          priority: 9,
          misfire: "DO_NOTHING",
          data: { part: 2 },
        },
      ],
    });
    expect(result.job("remote")).toMatchObject({
      task: "remote",
      executor: "账单",
      initial: { triggers: { paused: { paused: true } } },
    });
    expect(result.job("remote").data).toEqual({ region: "east" });
    expect(result.trigger("once")).toEqual({ name: "once", at: "2030-05-01T00:00:00.250Z", misfire: "FIRE_NOW" });
    expect(result.trigger("repeats").misfire).toBe("RESCHEDULE_NEXT_WITH_REMAINING_COUNT");
    expect(firesOf(result, "repeats", 99)).toHaveLength(16);
    expect(firesOf(result, "window", 99)).toHaveLength(27);
    expect(result.calendars).toMatchObject({
      chain: { weekly: ["SUN", "SAT"] },
      "chain+1": { dates: ["2030-01-08", "2030-01-10", "2030-07-01"] },
      annual: { annual: ["01-09", "02-29"] },
    });
    expect(result.environment).toEqual({ CARILLON_CLUSTER: "main_scheduler" });
  });

  it("reads job data, serialized or as properties, and names what it cannot carry", async () => {
    expect(result.job("settle").data).toEqual({
      text: "结算 😀\0",
      int: 7,
      long: "1234567890123456789",
      float: 0.1,
      flag: true,
      list: ["a", 2, ["c"], [4]],
      when: "2030-01-07T00:00:00.000Z",
      price: "-0.050",
      unit: "DAY",
      cargo: { size: 3, next: null },
      maps: [{ a: 1 }, { 2: 3 }, { c: ["d"] }, {}],
    });
    for (const text of [
      'data "loop" is left out',
      'data "locale" is left out',
      'data "long" holds a long too large',
      "@PersistJobDataAfterExecution",
      "DEFAULT.done is left out: it has no fires left",
      "DEFAULT.own-calendar is left out: calendar own: RealQuartz$OwnCalendar",
      "zk.example:2181",
    ]) {
      expect(result.report).toContain(text);
    }
    expect((await imported([url], { schedulerName: "other" })).jobs).toMatchObject([{ data: { "a key": "é=结算\n" } }]);
  });

  it("finds the database through quartz.properties", async () => {
    const { username, password } = new URL(url);
    const settings = {
      "scheduler.instanceName": "Main Scheduler",
      "jobStore.class": "org.quartz.impl.jdbcjobstore.JobStoreTX",
      "jobStore.tablePrefix": "JOBS_",
      "jobStore.misfireThreshold": 90_000,
      "jobStore.dataSource": "main",
      "dataSource.main.URL": jdbc(url).replace(/\?.*/, "?characterEncoding=utf8"),
      "dataSource.main.user": username,
      "dataSource.main.password": password,
    };
    const text = Object.entries(settings).map(([key, value]) => `org.quartz.${key} = ${value}\n`);
    const { jobs } = await imported(saved({ "quartz.properties": text.join("") }), { groups: ["billing"] });
    expect(jobs.map(({ name, triggers }) => [name, triggers[0].misfireThreshold])).toEqual([
      ["remote", "1m30s"],
      ["settle", "1m30s"],
    ]);
  });

  it("takes every scheduler unless one is named", async () => {
    const all = await imported([url], { zone: MAIN.zone });
    expect(all.jobs.map(({ name }) => name)).toEqual(["report", "remote", "settle", "plain"]);
    expect(all.report).toContain("several schedulers: Main Scheduler (3), other (1)");
  });

  it("finds the database through Spring Boot's settings, with the threshold of a database", async () => {
    const { username, password } = new URL(url);
    const yaml = `spring:
      datasource: { url: "${jdbc(url).replace(/\?.*/, "")}", username: ${username}, password: "\${secret}" }
      quartz: { job-store-type: jdbc, scheduler-name: Main Scheduler, auto-startup: false, startup-delay: 45s }`;
    const sources = saved({ "application.yml": yaml, "secrets.properties": `secret=${password}` });
    const { trigger, environment, report } = await imported(sources, { groups: ["billing"] });
    expect(trigger("paused").misfireThreshold).toBe("1m");
    expect(environment).toEqual({
      CARILLON_CLUSTER: "main_scheduler",
      CARILLON_CONCURRENCY: "10",
      CARILLON_START_DELAY: "45s",
      CARILLON_STANDBY: "true",
    });
    expect(report).toContain('its scheduler "other" is left out');
  });

  it("adds from files only the jobs that the database cannot hold", async () => {
    const spring = readFileSync(fixture("spring.xml"), "utf8").replace('id="invoices"', '$& p:name="remote"');
    const both = await imported([url, ...saved({ "spring.xml": spring }), fixture("app.properties")], MAIN);
    expect(both.jobs.map(({ name }) => name)).toEqual(["report", "remote", "settle", "sendJob"]);
    expect(both.job("remote").triggers).toMatchObject([{ name: "paused" }]);
    expect(both.report).toContain("job DEFAULT.WarmUp is left out");
  });

  it("asks rather than guesses, and cannot write", async () => {
    await expect(imported([url], { schedulerName: "main" })).rejects.toThrow('among "Main Scheduler", "other"');
    await expect(imported([url], { ...MAIN, zone: undefined })).rejects.toThrow("--zone");
    await expect(imported([url], { ...MAIN, tablePrefix: "QRTZ_" })).rejects.toThrow('among "jobs_"');
    await expect(imported([url], { ...MAIN, groups: ["biling"] })).rejects.toThrow("no job is in the group");
    await expect(imported([await freshUrl()])).rejects.toThrow("has no Quartz tables");
    const write = inSnapshot(parseAddress(url, "url"), ({ query }) => query("DELETE FROM JOBS_LOCKS"));
    await expect(write).rejects.toThrow(/read.only/i);
    const stranger = Object.assign(new URL(url), { username: "nobody", password: "hunter2" }).href;
    await expect(imported([stranger])).rejects.toMatchObject({
      code: "unavailable",
      message: expect.not.stringContaining("hunter2"),
    });
  });

  // Last, as it changes the database. The instant is one on which many triggers fire.
  it("cuts over with no gap and no double run", async () => {
    const cutover = Date.parse("2030-02-12T11:00:00Z");
    const moved = await imported([url], { ...MAIN, cutover: "2030-02-12 12:00" });
    await execute(url, /^UPDATE.*;$/ms.exec(moved.report)[0]);
    const stopped = new Map((await realQuartz("list", url)).map((each) => [each.name, each]));
    for (const { name, fires, state } of quartz.filter((each) => each.state === "NORMAL")) {
      const left = stopped.get(name).state === state ? stopped.get(name).fires : [];
      const isMoved = moved.trigger(name) !== undefined;
      const label = `${name} ${JSON.stringify(result.trigger(name))}`;
      expect.soft(left, label).toEqual(fires.filter((fire) => fire < cutover || !isMoved));
      const rest = fires.filter((fire) => fire >= cutover && fire <= YEAR_END).slice(0, 50);
      if (!isMoved) expect.soft(moved.report).toContain(`DEFAULT.${name} is left out`);
      else if (!reportedDifference(moved.report, name))
        expect.soft(firesOf(moved, name, rest.length), label).toEqual(rest);
    }
  });
}

describeWith(["java", "quartz"], "a database that real Quartz has filled", () => {
  beforeAll(compileRealQuartz);

  it("rejects the expressions that the importer says it does", async () => {
    const choices = [
      ["0", "0/60", "*/59", "0-30/60"],
      ["5", "*/60"],
      ["9", "3/24", "22-2"],
      ["*", "?", "L", "1,L", "1,LW", "15W", "L-2"],
      ["*", "JAN-MAR", "JAN-3", "1-MAR"],
      ["*", "?", "MON", "MON-5", "2-FRI", "6L", "2,6L", "2#1", "2#1,3#2", "？"],
    ];
    const all = choices.reduce((heads, field) => heads.flatMap((head) => field.map((each) => `${head} ${each}`)));
    const expressions = all.filter((cron) => succeeds(() => checkSchedule({ cron })));
    const [file] = saved({ "expressions.txt": expressions.join("\n") });
    const verdicts = (await java("-cp", classPath, "RealQuartz", "check", file)).stdout.trim().split("\n");
    const isTaken = (cron) => succeeds(() => quartzFields(cron)) && whyQuartzRejects(cron) === undefined;
    expect(expressions.filter((cron, i) => String(isTaken(cron)) !== verdicts[i]).slice(0, 20)).toEqual([]);
    expect(verdicts.filter((verdict) => verdict === "true").length).toBeGreaterThan(50);
  });

  describeEachStore("importing", suite, { kinds: ["postgres", "mariadb"] });
});
