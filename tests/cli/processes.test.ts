import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterEach, describe, expect, it, onTestFinished } from "vitest";
import { folderWith, ROOT } from "../support/folder.js";
import { freePort, killProcesses, runCli, startCli, TestProcess } from "../support/process.js";
import { SECRET, startExecutor, startScheduler, TASKS, TOKEN } from "./support.js";

afterEach(killProcesses);

/** A server of our own that records the requests that it gets, and answers none. */
async function silentServer(port?: number) {
  const requests: unknown[] = [];
  const server = createServer((request) => requests.push(request.headers));
  port ??= await freePort();
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { server, port, requests };
}

describe("scheduler", () => {
  it.each([
    ["false", "active"],
    ["true", "standby"],
  ])("with CARILLON_STANDBY=%s is %s", async (value, state) => {
    const { api } = await startScheduler(["--name", "one"], { env: { CARILLON_STANDBY: value } });
    expect(await api.nodes.list()).toMatchObject([{ label: "one", state }]);
  });

  it("reads secrets from files as editors save them", async () => {
    const cwd = folderWith({
      secret: `another-secret-of-some-length\r\n${SECRET}\r\n`,
      token: `\uFEFF${TOKEN}\n`,
      store: "memory:\n",
      "tasks.ts": TASKS,
    });
    const unset = { CARILLON_SECRET: undefined, CARILLON_ADMIN_TOKEN: undefined, CARILLON_STORE: undefined };
    const env = {
      ...unset,
      CARILLON_SECRET_FILE: "secret",
      CARILLON_ADMIN_TOKEN_FILE: "token",
      CARILLON_STORE_FILE: "store",
    };
    const { url, api, process } = await startScheduler([], { cwd, env });
    await startExecutor(["--scheduler", url, "--secret", `${SECRET},another-secret-of-some-length`], { cwd });
    await expect.poll(() => api.executors.list()).toHaveLength(1);
    expect(process.stderr).toContain("Scheduler started on memory:");
    expect(process.output).not.toMatch(new RegExp(`${SECRET}|${TOKEN}`));
  });

  it("says how to make the first token, and that works", async () => {
    const cwd = folderWith();
    const { url, process } = await startScheduler(["--cluster", "east"], {
      cwd,
      env: { CARILLON_ADMIN_TOKEN: undefined, CARILLON_STORE: "sqlite:carillon.db" },
    });
    const [, hint] = await process.waitFor(/Make one with: carillon ([^"]+)"/);
    const token = (await runCli(hint.split(" "), { cwd })).stdout.trim();
    const { stdout } = await runCli(["tokens", "--json"], { env: { CARILLON_URL: url, CARILLON_TOKEN: token } });
    expect(JSON.parse(stdout)).toMatchObject([{ name: "admin", role: "admin" }]);
  });

  it("keeps, with a warning, a job of its file that an operator has changed", async () => {
    const cwd = folderWith({ "jobs.yaml": "jobs: [{ name: a, timeout: 1m }]" });
    const start = () => startScheduler(["--jobs", "jobs.yaml", "--store", "sqlite:db"], { cwd });
    const first = await start();
    await first.api.jobs.put({ name: "a", timeout: "2m" }, { force: true });
    expect((await first.process.kill("SIGTERM")).code).toBe(0);
    const { api, process } = await start();
    expect(await api.jobs.get("a")).toMatchObject({ timeout: "2m" });
    expect(process.logs).toContainEqual(expect.objectContaining({ level: "warn", job: "a" }));
  });

  it("serves executors and commands over TLS", async () => {
    const cwd = folderWith({ "tasks.ts": TASKS });
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test";
    await new TestProcess("openssl", [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], { cwd }).exited;
    const { url } = await startScheduler(["--tls-cert", "cert.pem", "--tls-key", "key.pem"], { cwd });
    await startExecutor(["--scheduler", url, "--ca", "cert.pem"], { cwd });
    const call = ["runs", "schedule", "echo", "--wait", "--url", url, "--token", TOKEN];
    expect(await runCli(call, { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining("certificate") });
    expect((await runCli([...call, "--ca", "cert.pem"], { cwd })).code).toBe(0);
  });
});

describe("executor", () => {
  async function holding() {
    const cwd = folderWith({ "tasks.ts": `${TASKS}\nsetInterval(() => {}, 1000);` });
    const { url, api } = await startScheduler();
    // As from an environment file that it shares with a scheduler.
    const env = { CARILLON_LISTEN: new URL(url).host, CARILLON_TLS_CERT: "none.pem", CARILLON_REGISTRY_AUTH: "a:b" };
    const executor = await startExecutor(["--scheduler", url, "--drain-timeout", "10m"], { cwd, env });
    const { id } = await api.runs.schedule("held", { data: { until: "go" } });
    await executor.waitFor(/held has started/);
    executor.signal("SIGTERM");
    await executor.waitFor(/Stopping on SIGTERM/);
    return { executor, release: () => writeFileSync(join(cwd, "go"), ""), run: () => api.runs.get(id) };
  }

  it("finishes its tasks on SIGTERM, delivers their results, and exits despite a timer", async () => {
    const { executor, release, run } = await holding();
    release();
    expect((await executor.exited).code).toBe(0);
    expect(await run()).toMatchObject({ state: "succeeded", result: "done" });
  });

  it("exits at once on a second signal", async () => {
    const { executor } = await holding();
    expect((await executor.kill("SIGTERM")).code).toBe(143);
  });

  it("stops in good order while it waits for ZooKeeper", async () => {
    const { server, port } = await silentServer();
    const args = ["executor", "tasks.ts", "--registry", `zookeeper://127.0.0.1:${port}`, "--listen", "0"];
    const executor = startCli(args, { cwd: folderWith({ "tasks.ts": TASKS }), env: { CARILLON_SECRET: SECRET } });
    await once(server, "connection");
    expect((await executor.kill("SIGTERM")).code).toBe(0);
  });
});

describe("dev", () => {
  async function startDev(cwd: string, args: string[] = ["--listen", "0"], env = {}) {
    const process = startCli(["dev", "tasks.ts", ...args], { cwd, env });
    const [, url, token] = await process.waitFor(/Dashboard: (\S+)\/#token=(\S+)\n/);
    return { process, url, token };
  }

  it("runs a jobs file whatever pool it names, and prints each run with its log", async () => {
    const jobs =
      'jobs: [{ name: a, task: echo, executor: billing, data: "\\e[2J", triggers: [{ every: 1h }] }, { name: b }]';
    const cwd = folderWith({ "tasks.ts": TASKS, "jobs.yaml": jobs });
    const { process } = await startDev(cwd, ["--listen", "0", "--jobs", "jobs.yaml"], {
      CARILLON_STORE: "not this one",
      CARILLON_SECRET: "",
    });
    await process.waitFor(/ a succeeded in .*\n .* info +echoing\n/);
    expect(process.stdout).toMatch(/^a +billing +scheduled +\S+Z +Every hour/m);
    expect(process.stderr).toContain("The job b has no executor");
    expect(process.output).not.toContain("\x1b");
  });

  it("runs the examples, whose jobs file depends on a job that a task declares", async () => {
    const files = ["tasks.ts", "jobs.yaml"].map((name) => [name, readFileSync(join(ROOT, "examples", name), "utf8")]);
    const { process } = await startDev(folderWith(Object.fromEntries(files)), ["--listen", "0", "--jobs", "jobs.yaml"]);
    expect(process.stdout).toMatch(/^after-sync +default +waiting/m);
  });

  it("follows the files over a restart, and keeps its token", async () => {
    const declaring = `${TASKS}\nexport const moved = task("moved", { cron: "@yearly" }, () => {});`;
    const cwd = folderWith({ "tasks.ts": declaring, "jobs.yaml": "jobs: [{ name: echo }]" });
    const args = ["--listen", "0", "--jobs", "jobs.yaml"];
    const first = await startDev(cwd, args);
    expect((await first.process.kill("SIGINT")).code).toBe(0);
    writeFileSync(join(cwd, "tasks.ts"), TASKS);
    writeFileSync(join(cwd, "jobs.yaml"), "jobs: [{ name: moved, task: echo }]");
    expect((await startDev(cwd, args)).token).toBe(first.token);
    const jobs = JSON.parse((await runCli(["jobs", "--json"], { cwd })).stdout);
    expect(jobs).toMatchObject([{ name: "moved", status: { source: "jobs.yaml" } }]);
  });

  it("deletes no job of a scheduler in its folder, nor of another file with the same name", async () => {
    const store = "sqlite:.carillon/carillon.db";
    const cwd = folderWith({ "tasks.ts": TASKS, "jobs.yaml": "jobs: []", "theirs/jobs.yaml": "jobs: [{ name: a }]" });
    const { api } = await startScheduler(["--store", store, "--jobs", "theirs/jobs.yaml"], { cwd });
    for (const more of [[], ["--store", store]]) {
      await (await startDev(cwd, ["--listen", "0", "--jobs", "jobs.yaml", ...more])).process.kill("SIGINT");
    }
    expect((await api.jobs.list()).items).toMatchObject([{ name: "a" }]);
  });

  it("is found from below its folder, and its token goes nowhere else", async () => {
    const cwd = folderWith({ "tasks.ts": TASKS, "below/file": "" });
    const { process, url } = await startDev(cwd, ["--listen", String(await freePort())]);
    expect(statSync(join(cwd, ".carillon/dev.json")).mode & 0o777).toBe(0o600);
    expect(await runCli(["jobs"], { cwd: join(cwd, "below") })).toMatchObject({ code: 0, stdout: "No jobs.\n" });

    const other = await silentServer();
    expect((await runCli(["jobs"], { cwd, env: { CARILLON_URL: `http://127.0.0.1:${other.port}` } })).code).toBe(2);
    await process.kill("SIGKILL");
    const successor = await silentServer(Number(new URL(url).port));
    expect((await runCli(["jobs"], { cwd })).code).toBe(2);
    expect([other.requests, successor.requests]).toEqual([[], []]);
  });

  it("finds a port for each of two projects", async () => {
    const [a, b] = await Promise.all([0, 1].map(() => startDev(folderWith({ "tasks.ts": TASKS }), [])));
    expect(a.url).not.toBe(b.url);
  });

  it("stops when its reader goes away", async () => {
    const tasks = 'import { task } from "carillon"; export const tick = task("tick", { every: "100ms" }, () => {});';
    const { process } = await startDev(folderWith({ "tasks.ts": tasks }));
    process.child.stdout.destroy();
    expect(await process.exited).toMatchObject({ code: 0, stderr: "" });
  });
});
