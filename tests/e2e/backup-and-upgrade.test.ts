import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { connect, startExecutor, task } from "../../src/index.js";
import { SECRET } from "../cli/support.js";
import { releasedStore, seen } from "../store/released.js";
import { folderWith, ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { CLI, freePort, TestProcess } from "../support/process.js";
import { query } from "../support/servers/index.js";
import { describeEachStore, describeWith, type TestStore } from "../support/stores.js";

const NEW_SECRET = "a-new-secret-since-the-backup";

const page = readFileSync(join(ROOT, "docs/production/backup-and-upgrade.md"), "utf8");
const [backups, restoring, upgrading] = page
  .split("\n## ")
  .slice(1)
  .map((section) => codeBlocks(section).map(({ code }) => code));

/** Creates the page's database, and gives a folder and the variables from which the database's own tools find it. */
async function prepare(store: TestStore) {
  const files = { "bin/carillon": `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` };
  if (store.kind === "sqlite") {
    const cwd = folderWith(files);
    return { cwd, env: {}, urlOf: (name: string) => `sqlite:${join(cwd, name)}.db` };
  }
  const server = await store.freshUrl();
  await query(server, "CREATE DATABASE scheduler");
  const { hostname: host, port, username: user, password } = new URL(server);
  const cwd = folderWith({
    ...files,
    ".my.cnf": `[client]\nhost=${host}\nport=${port}\nuser=${user}\npassword=${password}\n`,
  });
  const env = { HOME: cwd, PGHOST: host, PGPORT: port, PGUSER: user, PGPASSWORD: password };
  return { cwd, env, urlOf: (name: string) => Object.assign(new URL(server), { pathname: name }).href };
}

async function startWebhook(): Promise<string> {
  const server = createServer((_request, response) => response.end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function rehearse(store: TestStore) {
  const dialect = ["postgres", "mariadb", "sqlite"].indexOf(store.kind);
  // Each command takes half a second to start, and those that only call the API are the same on any store.
  const runsEveryBlock = store.kind === "postgres";
  const [standby, inspect, activate] = restoring.slice(3);
  const [migrate, check] = upgrading;
  const { cwd, env: toolVariables, urlOf } = await prepare(store);
  chmodSync(join(cwd, "bin/carillon"), 0o755);
  const listen = `127.0.0.1:${await freePort()}`;
  const env: Record<string, string | undefined> = {
    ...toolVariables,
    PATH: `${join(cwd, "bin")}:${process.env.PATH}`,
    CARILLON_STORE: urlOf("scheduler"),
    CARILLON_SECRET: SECRET,
    CARILLON_LISTEN: listen,
    CARILLON_URL: `http://${listen}`,
    CARILLON_TOKEN: seen.tokens.admin,
  };
  const api = connect({ url: env.CARILLON_URL, token: env.CARILLON_TOKEN });
  const run = async (block: string) => {
    const { code, output } = await new TestProcess("bash", ["-ec", block], { cwd, env, input: "" }).exited;
    expect(code, `${block}\n${output}`).toBe(0);
    return output;
  };
  const start = async (block: string) => {
    const started = new TestProcess("bash", ["-c", `exec ${block}`], { cwd, env });
    onTestFinished(async () => {
      await started.kill();
    });
    await started.waitFor(/Scheduler started/);
    return started;
  };

  const webhook = await startWebhook();
  await releasedStore({ kind: store.kind, freshUrl: async () => urlOf("scheduler") }, (rows) =>
    rows.replace("https://hooks.invalid", webhook).replace(/^.*mail\.invalid.*\n/m, ""),
  );
  await run(backups[dialect]);
  expect(await run(migrate)).toContain("from schema version 1 to");
  const upgraded = await start("carillon scheduler");
  if (runsEveryBlock) expect(await run(check)).toContain("settle");

  // No executor has this pool yet, so both runs are pending in the backup.
  const [wanted, unwanted] = await api.runs.schedule("mail", [
    { executor: "mail", data: "wanted" },
    { executor: "mail", data: "unwanted" },
  ]);
  await run(backups[dialect]);
  await api.jobs.put({ name: "after-the-backup" });
  await upgraded.kill("SIGTERM");

  await run(restoring[dialect]);
  Object.assign(env, {
    CARILLON_STORE: urlOf("scheduler_restored"),
    CARILLON_SECRET: `${NEW_SECRET},${SECRET}`,
    RUN_ID: unwanted.id,
  });
  await start(standby);
  if (runsEveryBlock) {
    expect(await run(inspect)).toContain(wanted.id);
    expect(await api.jobs.get({ group: "billing", name: "settle" })).toMatchObject({ status: { paused: true } });
  } else await api.runs.cancel(unwanted);
  await run(activate);
  const sent: unknown[] = [];
  const tasks = [task("mail", ({ data }) => void sent.push(data))];
  const executor = await startExecutor({ name: "mail", tasks, scheduler: env.CARILLON_URL, secret: NEW_SECRET });
  onTestFinished(() => executor.stop());

  const ended = await Promise.all([api.runs.wait(wanted), api.runs.wait(unwanted)]);
  expect([ended.map(({ state }) => state), sent]).toEqual([["succeeded", "cancelled"], ["wanted"]]);
  expect(await api.jobs.get("after-the-backup")).toBeNull();
  expect((await api.jobs.list({ limit: 1000 })).items).toEqual(
    expect.arrayContaining(seen.jobs.map(({ group, name }: any) => expect.objectContaining({ group, name }))),
  );
  expect(await api.alerts.test("hook")).toMatchObject([{ destination: "hook", ok: true }]);
}

describeWith(["sqlite3"], "the manual's own commands", () => {
  describeEachStore(
    "on a store of 0.1.0",
    (store) => it("back it up, upgrade it, back it up while it runs, and restore it", () => rehearse(store)),
    { kinds: ["postgres", "mariadb", "sqlite"] },
  );
});
