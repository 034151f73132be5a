import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterEach, expect, it, onTestFinished } from "vitest";
import { withStore } from "../../src/operations/direct.js";
import { folderWith, ROOT } from "../support/folder.js";
import { freePort, killProcesses, runCli } from "../support/process.js";
import { query, startMySql } from "../support/servers/index.js";
import { describeWith } from "../support/stores.js";
import { SECRET, startScheduler, TASKS, TOKEN } from "./support.js";

afterEach(killProcesses);

const withSecondJob = (trigger: string) =>
  `jobs:\n  - { name: good, triggers: [{ every: 1h }] }\n  - { name: bad, triggers: [${trigger}] }\n`;

const FILES = {
  "tasks.ts": TASKS,
  "broken.ts": "export const = 1",
  "cron.yaml": withSecondJob('{ cron: "61 * * * *" }'),
  "calendar.yaml": withSecondJob("{ every: 1h, exclude: [holidays] }"),
  "key.yaml": withSecondJob("{ evry: 1h }"),
  "not.pem": "hunter2",
};

async function refusal(line: string, env = {}) {
  const cwd = folderWith(FILES);
  const args = line.match(/"[^"]*"|\S+/g)!.map((word) => word.replaceAll('"', ""));
  const exit = await runCli(args, {
    cwd,
    env: { CARILLON_SECRET: SECRET, CARILLON_LISTEN: "0", CARILLON_STORE: "sqlite:.carillon/carillon.db", ...env },
  });
  expect(exit.stdout).toBe("");
  expect(exit.stderr.match(/^error: /gm), exit.stderr).toHaveLength(1);
  expect(exit.stderr).not.toMatch(/^\s+at |hunter2/m);
  return { ...exit, database: join(cwd, ".carillon", args[0] === "dev" ? "dev.db" : "carillon.db") };
}

it.each([
  ['next "61 * * * *"', {}, /minute.*61|61.*minute/i],
  ["next 0 9 * * *", {}, /in quotes/],
  ["next @daily --zone Berlin", {}, /--zone: .*Europe\/Berlin/],
  ["next @daily", { CARILLON_NEXT_COUNT: "many" }, /CARILLON_NEXT_COUNT .*whole number/],
  ["scheduler", { CARILLON_SECRET: undefined }, /openssl rand/],
  ["scheduler --secret hunter2", {}, /at least 16 characters/],
  ["scheduler --secrt=hunter2", {}, /unknown option '--secrt'/],
  [
    "scheduler",
    { CARILLON_SECRET: undefined, CARILLON_SECRET_FILE: "hunter2" },
    /CARILLON_SECRET_FILE: there is no such file/,
  ],
  ["scheduler", { CARILLON_SECRET_FILE: "not.pem" }, /Both CARILLON_SECRET and CARILLON_SECRET_FILE/],
  ["scheduler", { CARILLON_STORE: undefined }, /No store is named/],
  ["scheduler", { CARILLON_STORE: "" }, /CARILLON_STORE is set, but empty/],
  ["scheduler", { CARILLON_STANDBY: "maybe" }, /CARILLON_STANDBY .*true or false/],
  ["scheduler", { CARILLON_START_DELAY: "30" }, /CARILLON_START_DELAY: /],
  ["scheduler --store redis://u:hunter2@localhost", {}, /"redis:" is not a kind of store/],
  ["scheduler --registry zk:2181", {}, /--registry: must look like/],
  ["scheduler --listen nowhere", {}, /Cannot listen on "nowhere"/],
  ["scheduler --tls-cert not.pem --tls-key not.pem", {}, /TLS certificate and key/],
  ["scheduler --jobs cron.yaml", {}, /cron.yaml:3: jobs\[1\].triggers\[0\].cron/],
  ["dev tasks.ts --jobs key.yaml", {}, /key.yaml:3: .*did you mean "every"/],
  ["dev missing.ts", {}, /missing.ts: there is no such file/],
  ["dev broken.ts", {}, /Cannot load the tasks file broken.ts/],
  ["executor tasks.ts", {}, /either --scheduler/],
  ["executor tasks.ts --scheduler ftp://u:hunter2@host", {}, /is not an address/],
  ["jobs", {}, /No `carillon dev` is running/],
  ["jobs lsit", {}, /did you mean "list"/],
])("refuses `%s` with %o, and makes no store", async (line, env, message) => {
  const { code, stderr, database } = await refusal(line, env);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  expect(existsSync(database)).toBe(false);
});

it.each(["scheduler", "dev tasks.ts"])(
  "%s stores no job of a file whose fault only the store can show",
  async (command) => {
    const { code, stderr, database } = await refusal(`${command} --jobs calendar.yaml`);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/calendar.yaml:3: .*no calendar "holidays"/)]);
    const left = await withStore({ store: `sqlite:${database}` }, async (api) => [
      (await api.jobs.list()).items,
      await api.nodes.list(),
    ]);
    expect(left).toEqual([[], []]);
  },
);

it.each(["scheduler", "dev tasks.ts"])("%s names a port that is in use, and makes no store", async (command) => {
  const port = await freePort();
  const holder = createServer().listen(port, "127.0.0.1");
  onTestFinished(() => void holder.close());
  await once(holder, "listening");
  const { code, stderr, database } = await refusal(`${command} --listen ${port}`);
  expect([code, stderr]).toEqual([1, `error: Cannot listen on 127.0.0.1:${port}: the port is already in use\n`]);
  expect(existsSync(database)).toBe(false);
});

it("fails on a wrong secret or token, and on a scheduler or database that has gone", async () => {
  const { url, process } = await startScheduler(["--listen", String(await freePort())]);
  const wrong = await refusal(
    `executor tasks.ts --scheduler ${url} --secret hunter2-hunter2-hunter2 --log-level silent`,
  );
  expect(wrong.code).not.toBe(0);
  expect(wrong.stderr).toMatch(/secret/);
  expect(await refusal(`jobs --url ${url} --token hunter2`)).toMatchObject({
    code: 1,
    stderr: "error: this token is not known\n",
  });

  await process.kill();
  const { host } = new URL(url);
  for (const line of [`jobs --url ${url} --token ${TOKEN}`, `scheduler --store postgres://u:hunter2@${host}/db`]) {
    expect(await refusal(line)).toMatchObject({ code: 1, stderr: expect.stringContaining(host) });
  }
});

it("insists on a store under the image's environment", async () => {
  const dockerfile = readFileSync(join(ROOT, "deploy/Dockerfile"), "utf8");
  const image = Object.fromEntries(
    [...dockerfile.matchAll(/(CARILLON_\w+)=(\S+)/g)].map(([, name, value]) => [name, value]),
  );
  const env = { ...image, CARILLON_LISTEN: "0" };
  for (const command of ["scheduler", "migrate"]) {
    const { code, stderr, database } = await refusal(command, { ...env, CARILLON_STORE: undefined });
    expect([code, stderr, existsSync(database)]).toEqual([2, expect.stringContaining("Set CARILLON_STORE"), false]);
  }
  const { api } = await startScheduler([], { env });
  expect(await api.nodes.list()).toHaveLength(1);
});

describeWith(["mysql"], "MySQL 8 without TLS", () => {
  it("is answered with what to add to the URL", async () => {
    const server = await startMySql();
    onTestFinished(() => server.stop());
    // Until then the server remembers the password, and needs no key.
    await query(server.url, "FLUSH PRIVILEGES");
    const { stderr } = await refusal(`migrate --store ${server.url.split("?")[0]}`);
    expect(stderr).toContain("?allowPublicKeyRetrieval=true");
    expect((await runCli(["migrate", "--store", server.url])).code).toBe(0);
  });
});
