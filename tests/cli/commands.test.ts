import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { startExecutor as startInProcess, task } from "../../src/index.js";
import { folderWith } from "../support/folder.js";
import { killProcesses, runCli, startCli } from "../support/process.js";
import { SECRET, startExecutor, startScheduler, TASKS, TOKEN } from "./support.js";

const cwd = folderWith({ "tasks.ts": TASKS });
const silent = { debug() {}, info() {}, warn() {}, error() {} };
let api, env;

beforeAll(async () => {
  const scheduler = await startScheduler(["--name", "one"]);
  api = scheduler.api;
  env = { CARILLON_URL: scheduler.url, CARILLON_TOKEN: TOKEN };
  await startExecutor(["--scheduler", scheduler.url], { cwd });
});
afterAll(killProcesses);

const cli = (line: string, more = {}) => runCli(line.split(" "), { cwd, env: { ...env, ...more } });
const save = (name: string, text: string) => writeFileSync(join(cwd, name), text);
const namesIn = async (group: string) => (await api.jobs.list({ group })).items.map((job) => job.name);

async function text(line: string) {
  const { code, stdout, stderr } = await cli(line);
  expect(code, stderr).toBe(0);
  return stdout;
}
const json = async (line: string) => JSON.parse(await text(`${line} --json`));

it("applies a file, after a dry run that changes nothing, and prunes only when told to", async () => {
  const job = (name: string, year: number) =>
    `  - { group: files, name: ${name}, triggers: [{ at: "${year}-01-01T00:00:00Z" }] }\n`;
  save("a.yaml", `jobs:\n${job("stays", 2200)}${job("goes", 2200)}`);
  expect(await text("apply a.yaml")).toContain("2 jobs created");

  save("a.yaml", `jobs:\n${job("stays", 2201)}`);
  expect(await cli("apply a.yaml --prune")).toMatchObject({ code: 2, stderr: expect.stringContaining("source: NAME") });
  save("a.yaml", `source: a.yaml\njobs:\n${job("stays", 2201)}`);
  const preview = await text("apply a.yaml --dry-run --prune");
  expect(preview).toMatch(
    /updated +files\/stays +2200-01-01T00:00:00Z +2201-01-01T00:00:00Z +triggers\ndeleted +files\/goes/,
  );
  expect((await cli("apply a.yaml", { CARILLON_PRUNE: "true", CARILLON_APPLY_PRUNE: "false" })).code).toBe(0);
  expect(await namesIn("files")).toEqual(["goes", "stays"]);

  expect((await cli("apply a.yaml", { CARILLON_APPLY_PRUNE: "true" })).stderr).toContain(
    "because CARILLON_APPLY_PRUNE is set",
  );
  expect(await namesIn("files")).toEqual(["stays"]);

  save("b.yaml", `jobs:\n${job("stays", 2202)}`);
  expect(await cli("apply b.yaml")).toMatchObject({ code: 1, stderr: expect.stringContaining("--force") });
  expect((await json("apply b.yaml --force")).jobs).toMatchObject([{ outcome: "updated" }]);
});

it.each(["yaml", "json"])(
  "exports %s that reads back as the same jobs, and cannot drive a terminal",
  async (format) => {
    const data = { texts: ["a\tb\nc", "\u202Ereversed", "\x1b[2J\x9b", "no", "2027-01-01"] };
    await api.calendars.put("rest", { dates: ["2027-10-01"] });
    await api.jobs.put({ group: format, name: "结算", data, triggers: [{ cron: "0 0 1 1 *", exclude: ["rest"] }] });
    const exported = await text(`jobs export --group ${format}${format === "json" ? " --json" : ""}`);
    expect(exported.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202E]/u);
    save(`export.${format}`, exported);
    expect(await json(`apply export.${format}`)).toMatchObject({
      jobs: [{ outcome: "unchanged" }],
      calendars: [{ outcome: "unchanged" }],
    });
  },
);

it("finds a job by GROUP/NAME, and asks when slashes leave a doubt", async () => {
  await api.jobs.put([{ group: "x", name: "y/z" }, { name: "p/q" }, { group: "p", name: "q" }]);
  expect(await json("jobs get x/y/z")).toMatchObject({ group: "x", name: "y/z" });
  expect(await cli("jobs delete p/q")).toMatchObject({ code: 2, stderr: expect.stringContaining("--group") });
  await text("jobs delete p/q --group default");
  expect(await text("jobs get p/q")).toMatch(/^Job +p\/q$/m);
  for (const line of ["jobs get x/none", "runs --job none", "runs get none", "calendars get none"]) {
    expect(await cli(line)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("there is no") });
  }
});

it("pauses and deletes more than one job only with --all", async () => {
  await api.jobs.put(["a", "b"].map((name) => ({ group: "wide", name, triggers: [{ cron: "0 0 1 1 *" }] })));
  for (const line of [
    "jobs pause",
    "jobs delete --group wide",
    "jobs delete --all",
    "jobs delete a --all --group wide",
  ]) {
    expect((await cli(line)).code).toBe(2);
  }
  expect(await json("jobs pause wide/a")).toMatchObject({ status: { paused: true } });
  await text("jobs pause --all --group wide");
  expect(await text("jobs groups")).toMatch(/^wide +2 +paused/m);
  expect((await cli("jobs resume wide/a")).stderr).toContain("still held by a pause of: group");
  await text("jobs pause --all");
  expect((await cli("jobs --group wide")).stderr).toContain("Everything is paused");
  await text("jobs resume --all");
  expect(await text("jobs delete --all --group wide")).toBe("Deleted 2 jobs\n");
  expect(await namesIn("wide")).toEqual([]);
});

it("lists every page, or says that it did not", async () => {
  await api.jobs.put(Array.from({ length: 1200 }, (_, i) => ({ group: "many", name: `job-${i}` })));
  expect(await json("jobs --group many")).toHaveLength(1200);
  const { stdout, stderr } = await cli("jobs --group many --limit 2");
  expect([stdout.trim().split("\n").length, stderr]).toEqual([3, expect.stringContaining("raise --limit")]);
});

it("waits for a run, fails with it, shows why, and retries it", async () => {
  await api.jobs.put({ name: "fail" });
  expect(await cli('jobs run fail --data {"id":1541815603606036481}')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("id: 1541815603606036481 would change as a JSON number"),
  });
  const waited = await cli('jobs run fail --wait --json --data {"message":"bad\\u001b[2J\\nforged"}');
  const { id, state } = JSON.parse(waited.stdout);
  expect([waited.code, state]).toEqual([1, "failed"]);
  expect(await text("runs --state failed,lost --job fail")).toMatch(
    new RegExp(`^${id} +fail +failed .* bad\uFFFD\\[2J forged$`, "m"),
  );
  expect(await text(`runs get ${id}`)).toMatch(/Error: bad[^]*tasks\.ts/);
  expect((await cli(`runs cancel ${id}`)).code).toBe(1);
  expect(JSON.parse((await cli(`runs retry ${id} --wait --json`)).stdout)).toMatchObject({ id, attempt: 2 });
});

it("waits for every part of a broadcast, and fails if one does", async () => {
  const halves = task("halves", ({ part }) => {
    if (part!.index === 1) throw new Error("the second half");
  });
  const options = { tasks: [halves], name: "halves", scheduler: env.CARILLON_URL, secret: SECRET, logger: silent };
  const executors = await Promise.all([startInProcess(options), startInProcess(options)]);
  for (const executor of executors) onTestFinished(() => executor.stop());
  await expect
    .poll(async () => (await api.executors.list()).filter((each) => each.pool === "halves"), { timeout: 20_000 })
    .toHaveLength(2);
  await api.jobs.put({ name: "halves", executor: "halves", route: "broadcast" });
  const { code, stdout } = await cli("jobs run halves --wait --json");
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { state: "failed", part: { index: 1, total: 2 } }]);
});

it("follows a log while its task runs", async () => {
  const id = (await text('runs schedule held --data {"until":"go"}')).trim();
  const follower = startCli(["runs", "logs", id, "--follow"], { env });
  await follower.waitFor(/holding/);
  save("go", "");
  const { code, stdout } = await follower.exited;
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^\S+ info +holding\n\S+ info +released\n$/)]);
  expect(await text(`runs logs ${id}`)).toBe(stdout);
});

it("schedules once for a key, and cancels", async () => {
  const { id } = await json("runs schedule echo --in 1d --key once");
  expect(await json("runs schedule echo --key once")).toEqual({ id, duplicate: true });
  expect(await text(`runs cancel ${id}`)).toBe(`Cancelled ${id}\n`);
});

it("makes, limits and revokes tokens, and audits that", async () => {
  const CARILLON_TOKEN = (await text("tokens create --name reader --group files --pool a --pool b")).trim();
  expect(await text("tokens")).toMatch(/reader +viewer +files +a, b +active/);
  expect((await cli("jobs pause --all --group files", { CARILLON_TOKEN })).code).toBe(1);
  // A store in the environment does not get round the token.
  expect((await cli("tokens create", { CARILLON_TOKEN, CARILLON_STORE: "sqlite:other.db" })).code).toBe(1);
  await text("tokens revoke reader");
  expect((await cli("jobs", { CARILLON_TOKEN })).stderr).toContain("revoked");
  expect(await text("audit --target reader")).toMatch(/admin +tokens.revoke[^]*admin +tokens.create/);
});

it("lists and deletes calendars", async () => {
  await api.calendars.put("spare", { dates: ["2027-12-25"] });
  expect(await text("calendars")).toMatch(/^spare .*2027-12-25/m);
  await text("calendars delete spare");
  expect(await api.calendars.get("spare")).toBeNull();
});

it("adds a file's holidays to a calendar of working days", async () => {
  await api.calendars.put("office", { workingDays: { holidays: ["2027-01-01"] } });
  save("days.csv", "Date,Name\r\n2027/10/1,国庆节\r\n");
  save("saturdays.txt", "9 Oct 2027");
  expect(await text("calendars import office days.csv --make-up saturdays.txt")).toContain("2 holidays and 1 make-up");
  expect((await api.calendars.get("office")).definition).toEqual({
    workingDays: { holidays: ["2027-01-01", "2027-10-01"], makeUp: ["2027-10-09"] },
  });
});

it("lists a job's history, and restores a version", async () => {
  for (const timeout of ["5m", "10m"]) await api.jobs.put({ group: "past", name: "a", timeout });
  expect(await text("jobs restore past/a 1")).toContain("timeout: 10m → 5m");
  expect(await text("jobs history past/a")).toMatch(
    /3 +admin +restored version 1 .*\n.* 2 +admin +updated +timeout: 5m → 10m/,
  );
});

it("lists executors, and switches a node by name", async () => {
  await expect.poll(() => text("executors")).toMatch(/^default .* ready +0\/100 .*echo, fail, held/m);
  await text("nodes standby one");
  await expect.poll(() => text("nodes")).toMatch(/ one +standby /);
  await text("nodes activate one");
  await expect.poll(() => api.nodes.list()).toMatchObject([{ state: "active" }]);
});

it("lists an executor that was killed", async () => {
  const doomed = await startExecutor(["--scheduler", env.CARILLON_URL, "--name", "doomed"], { cwd });
  await expect.poll(() => api.executors.list()).toContainEqual(expect.objectContaining({ pool: "doomed" }));
  await doomed.kill();
  await expect.poll(() => api.cluster.losses()).toHaveLength(1);
  expect(await text("executors lost --minutes 60")).toMatch(/^doomed /m);
  expect(await json("nodes lost")).toEqual([]);
});

it("migrates a store once", async () => {
  const { from, to } = await json("migrate --store sqlite:new.db");
  expect([from, to > 0]).toEqual([0, true]);
  expect(await text("migrate --store sqlite:new.db")).toContain("is up to date");
});

it("gives up a run whose task does not stop", async () => {
  const tasks = [task("deaf", () => new Promise(() => {}))];
  const deaf = await startInProcess({
    name: "deaf",
    tasks,
    scheduler: env.CARILLON_URL,
    secret: SECRET,
    logger: silent,
  });
  onTestFinished(() => deaf.stop());
  const { id } = await api.runs.schedule("deaf", { executor: "deaf" });
  await expect.poll(() => api.runs.get(id)).toMatchObject({ startedAt: expect.any(String) });
  expect(await text(`runs cancel ${id} --force`)).toContain(`Gave up ${id}`);
  await expect.poll(() => api.runs.get(id)).toMatchObject({ state: "cancelled" });
});
