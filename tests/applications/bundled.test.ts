import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it } from "vitest";
import { connect } from "../../src/index.js";
import { folderWith, ROOT } from "../support/folder.js";
import { killProcesses, startNode, succeed } from "../support/process.js";
import { query } from "../support/servers/sql.js";
import { describeEachStore } from "../support/stores.js";
import { bin, copyApplication, INSTALL_TIME } from "./kit.js";

const token = "an-admin-token-that-is-long-enough-to-be-accepted";
const env = { CARILLON_SECRET: "a secret that is long enough", CARILLON_ADMIN_TOKEN: token };

afterEach(killProcesses);

type Format = "cjs" | "esm";

/** Bundles into a folder from which no package can be found, and returns a function that runs the bundle there. */
async function build(format: Format) {
  const cwd = folderWith(format === "esm" ? { "package.json": '{ "type": "module" }' } : {});
  const flags = ["--bundle", "--platform=node", `--format=${format}`, `--outdir=${cwd}`];
  await succeed(await copyApplication("bundled"), bin("esbuild"), "main.mjs", "isolated.mjs", ...flags);
  return { cwd, start: (...args: string[]) => startNode(["main.js", ...args], { cwd, env }) };
}

const bundles: Partial<Record<Format, ReturnType<typeof build>>> = {};
const bundle = (format: Format) => (bundles[format] ??= build(format));

describeEachStore(
  "an esbuild bundle",
  (store) => {
    const format = store.kind === "postgres" ? "esm" : "cjs";

    it(`runs a scheduler, an executor and a client, as ${format}`, { timeout: INSTALL_TIME }, async () => {
      const [{ cwd, start }, database] = await Promise.all([bundle(format), store.freshUrl()]);
      const scheduler = start("scheduler", database);
      const [, url] = await scheduler.waitFor(/Listening on (\S+)\.\n/);
      const api = connect({ url, token });
      const [executor, standby] = [start("executor", url), start("standby", database)];
      await Promise.all([executor, standby].map((each) => each.waitFor(/Started/)));

      const client = await start("client", database).exited;
      expect(client).toMatchObject({ code: 0, stderr: "" });
      expect(JSON.parse(client.stdout)).toMatchObject({ state: "succeeded", result: { parent: executor.pid } });
      expect((await api.jobs.get("daily"))!.status.nextFireAt).toMatch(/T03:30/);
      expect(await (await fetch(url)).text()).toMatch(/<html/i);

      // While a task blocks, only its executor's watchdog can say that it has started.
      const first = await api.runs.schedule("block", { executor: "workers", data: "first" });
      await expect.poll(async () => (await api.runs.get(first.id))!.attempts[0]?.startedAt).toBeDefined();
      writeFileSync(join(cwd, "first"), "");

      // A node's watchdog writes to the other nodes. This one's letters stay unread.
      await api.runs.schedule("block", { data: "second" });
      await scheduler.waitFor(/Blocking/);
      standby.signal("SIGSTOP");
      await expect.poll(() => query(database, "SELECT id FROM carillon_mail WHERE link = 'alive'")).not.toEqual([]);
      expect(scheduler.stderr + executor.stderr).not.toMatch(/may be taken for lost/);
    });
  },
  { kinds: ["postgres", "mariadb"] },
);

// This one is last, since it puts packages beside a bundle that the others use.
it(
  "says that a bundle has no SQLite, and uses one that is installed beside it",
  { timeout: INSTALL_TIME },
  async () => {
    const { cwd, start } = await bundle("cjs");
    expect((await start("scheduler", "memory:").exited).output).toMatch(/^cannot open .*SQLite is a binary.*install @/);
    symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
    await start("scheduler", "memory:").waitFor(/Listening/);
  },
);
