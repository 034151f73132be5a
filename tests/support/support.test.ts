import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished, vi } from "vitest";
import { startNode } from "./process.js";
import { startProxy } from "./proxy.js";
import { query, startMariaDb, startPgBouncer, startPostgres } from "./servers/index.js";
import { describeEachStore, describeWith } from "./stores.js";

it("keeps CARILLON_ variables from a child and reports its logs and exit", async () => {
  vi.stubEnv("CARILLON_SECRET", "inherited");
  onTestFinished(() => void vi.unstubAllEnvs());
  const script = `const { CARILLON_SECRET, CARILLON_URL } = process.env;
    console.error(JSON.stringify({ CARILLON_SECRET, CARILLON_URL })); process.exitCode = 3`;
  const child = startNode(["-e", script], { env: { CARILLON_URL: "given" } });
  await expect(child.waitFor(/never/)).rejects.toThrow(/ended without printing[^]*given/);
  expect(child.logs).toEqual([{ CARILLON_URL: "given" }]);
  expect((await child.exited).code).toBe(3);
});

describeEachStore(
  "a shared server",
  (store) => {
    it("gives empty databases", async () => {
      const [first, second] = await Promise.all([store.freshUrl(), store.freshUrl()]);
      await query(first, "CREATE TABLE t (n int)");
      await expect(query(second, "SELECT * FROM t")).rejects.toThrow(/exist/);
    });

    it("commits a statement whose answer the proxy cuts off", async () => {
      const url = await store.freshUrl();
      const proxy = await startProxy(Number(new URL(url).port));
      onTestFinished(() => proxy.stop());
      await query(proxy.through(url), "CREATE TABLE t (n int)");
      void proxy.cutAfter((chunk) => chunk.includes("INSERT"));
      await expect(query(proxy.through(url), "INSERT INTO t VALUES (1)")).rejects.toThrow(/connection/i);
      await expect.poll(() => query(url, "SELECT n FROM t")).toEqual([{ n: 1 }]);
    });
  },
  { kinds: ["postgres", "mariadb", "mysql"] },
);

for (const [program, start] of [
  ["postgres", startPostgres],
  ["mariadb", startMariaDb],
] as const) {
  describeWith([program], `a private ${program}`, () => {
    it("keeps its port and data over a crash and a restart", async () => {
      const server = await start();
      onTestFinished(() => server.stop());
      const url = await server.createDatabase();
      await query(url, "CREATE TABLE t AS SELECT 1 AS n");
      await server.crash();
      await server.start();
      await server.restart();
      expect(await query(url, "SELECT n FROM t")).toEqual([{ n: 1 }]);
    });
  });
}

describeWith(["postgres", "pgbouncer"], "servers started by a script", () => {
  it("reach PostgreSQL through PgBouncer", async () => {
    const postgres = await startPostgres({ settings: { work_mem: "7MB" } });
    onTestFinished(() => postgres.stop());
    const bouncer = await startPgBouncer(postgres);
    onTestFinished(() => bouncer.stop());
    expect(await query(await bouncer.createDatabase(), "SHOW work_mem")).toEqual([{ work_mem: "7MB" }]);
  });

  it("end and lose their folder when the script is killed", async () => {
    const servers = fileURLToPath(new URL("servers/index.ts", import.meta.url));
    const script = `const { startPostgres, query } = require("jiti").createJiti(process.cwd())(${JSON.stringify(servers)});
      startPostgres().then(async ({ url }) => console.log(JSON.stringify((await query(url, "SHOW data_directory"))[0])))`;
    const child = startNode(["-e", script]);
    await child.waitFor(/data_directory.*\n/);
    const folder = child.logs[0]!.data_directory;
    expect(existsSync(folder)).toBe(true);
    await child.kill();
    await expect.poll(() => existsSync(folder)).toBe(false);
  });
});
