/** Where Carillon meets other software: ORMs, the schedulers that it replaces, and a developer's files. */
import { equal } from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "carillon";
import { type BuiltOrm, buildOrms } from "../../../tests/applications/build-orms.js";
import { copyOf, installApplications } from "../../../tests/applications/install.js";
import { folderWith } from "../../../tests/support/folder.js";
import { startCli, tempDir } from "../../../tests/support/process.js";
import { fillAdminDatabase } from "../../../tests/xxl-job/admin-database.js";
import { ScriptedInstance, TOKEN } from "../../../tests/xxl-job/scripted-instance.js";
import { isSettled } from "../../harness/carillon.js";
import { SECRET } from "../../harness/cluster.js";
import { scoped } from "../../harness/contender.js";
import { newStore } from "../../harness/stores.js";
import { timed, until } from "../../harness/time.js";
import { variedCron } from "../../harness/varied.js";
import { type Case, fileWith, type Scene, times } from "./case.js";

const ORM_NAMES = ["Prisma", "Drizzle", "Kysely", "Knex", "TypeORM", "postgres.js"];

let building: ReturnType<typeof buildOrms> | undefined;

/** Times `work` on a client of its own. A first transaction, which is not timed, opens the connections. */
function inOrm(name: string, work: (orm: BuiltOrm, scene: Scene) => Promise<unknown>) {
  return (scene: Scene): Promise<number> =>
    scoped(async (defer) => {
      const orms = await (building ??= installApplications().then(() => buildOrms(copyOf("orms"))));
      const orm = await orms[name]!(scene.store, "");
      defer(() => orm.close());
      const api = connect({ store: scene.store });
      defer(() => api.close());
      await work(orm, { ...scene, api, size: 1 });
      return timed(() => work(orm, { ...scene, api }));
    });
}

function ormCases(name: string): Case[] {
  const run = ({ group }: Scene, i: number) => ({ group, in: "1h", data: { i } });
  return [
    {
      name: `transactions of ${name}, with a run each`,
      share: 0.005,
      transaction: inOrm(name, async (orm, scene) => {
        for (let i = 0; i < scene.size; i++)
          await orm.transact((adapt) => scene.api.runs.schedule("idle", { ...run(scene, i), transaction: adapt() }));
      }),
    },
    {
      name: `runs in one transaction of ${name}`,
      share: 0.2,
      transaction: inOrm(name, (orm, scene) => {
        const runs = times(scene.size, (i) => run(scene, i));
        return orm.transact((adapt) => scene.api.runs.schedule("idle", runs, { transaction: adapt() }));
      }),
    },
  ];
}

async function importXxlJob({ size, defer }: Scene): Promise<string[]> {
  const database = await newStore("mariadb");
  defer(() => database.drop());
  await fillAdminDatabase(
    database.url,
    times(size, (i) => ({ schedule_type: "CRON", schedule_conf: variedCron(i).cron, executor_handler: `work${i}` })),
  );
  return ["import", "xxl-job", database.url, "--zone", "Asia/Shanghai"];
}

function importCrontab({ size }: Scene): string[] {
  const lines = times(size, (i) => `${i % 60} ${i % 23} * * ${i % 7} /opt/bin/report-${i} --all\n`);
  const flags = ["--user", "deploy", "--zone", "UTC", "--hosts", "web", "--commands-out", join(tempDir(), "out.yaml")];
  return ["import", "crontab", fileWith("crontab", lines.join("")), ...flags];
}

/** The application behind the gateway is the tests' scripted one, in this process. */
function runBehindGateway({ api, url, size, group }: Scene): Promise<number> {
  return scoped(async (defer) => {
    const env = { CARILLON_SECRET: SECRET, CARILLON_XXL_JOB_TOKEN: TOKEN };
    const gateway = startCli(["gateway", "xxl-job", "--listen", "127.0.0.1:0", "--scheduler", url], { env });
    defer(() => gateway.kill("SIGTERM"));
    const [, admin] = await gateway.waitFor(/listening on (http:\/\/[\d.:]+)/);
    await gateway.waitFor(/is the active one/);
    const instance = new ScriptedInstance("2.5");
    defer(async () => instance.stop());
    instance.admins = [admin!];
    await instance.listen();
    await instance.register();
    await until("the instance to join", async () =>
      (await api.executors.list()).some(({ address, state }) => address === instance.address && state === "ready"),
    );
    const took = await timed(async () => {
      await api.runs.schedule(
        "echo",
        times(size, (param) => ({ group, executor: "shop", data: { param } })),
      );
      await until("the results to be recorded", () => isSettled(api));
    });
    equal(instance.runs.length, size);
    await instance.register("registryRemove");
    return took;
  });
}

/** From saving a file that the tasks import, until they are served again. The jobs file has `size` jobs. */
function reloadDev({ size }: Scene): Promise<number> {
  const jobs = times(size, (i) => ({ name: `job-${i}`, task: "greet", triggers: [variedCron(i)] }));
  const product = JSON.stringify(new URL("../../../dist/index.js", import.meta.url).pathname);
  const cwd = folderWith({
    "tasks.ts": `import { task } from ${product}; import { text } from "./text.js"; export const greet = task("greet", () => text);`,
    "text.ts": 'export const text = "Hello";',
    "jobs.yaml": JSON.stringify({ jobs }),
  });
  return scoped(async (defer) => {
    const dev = startCli(["dev", "tasks.ts", "--jobs", "jobs.yaml", "--listen", "127.0.0.1:0"], { cwd });
    defer(() => dev.kill("SIGTERM"));
    await dev.waitFor(/Dashboard: /);
    const from = dev.output.length;
    writeFileSync(join(cwd, "text.ts"), 'export const text = "Good day";');
    return timed(() => dev.waitFor(/Dashboard: /, { from }));
  });
}

export const INTEGRATION_CASES: Case[] = [
  ...ORM_NAMES.flatMap(ormCases),
  { name: "import from XXL-JOB", share: 0.2, command: importXxlJob },
  { name: "import a crontab", share: 0.1, command: importCrontab },
  { name: "run one-offs behind the gateway", share: 0.02, executors: 0, firing: runBehindGateway },
  { name: "reload with many jobs", share: 0.05, dev: reloadDev },
];
