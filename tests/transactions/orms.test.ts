import { cpSync, mkdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/index.js";
import { startKit } from "../scheduler/kit.js";
import { folderWith, ROOT } from "../support/folder.js";
import { TestProcess } from "../support/process.js";
import { query } from "../support/servers/sql.js";
import { describeEachStore } from "../support/stores.js";
import { AWKWARD } from "./kit.js";

const APPLICATION = join(ROOT, "tests/transactions/application");
const PROVIDERS = ["postgresql", "mysql"];

const schemaFor = (provider: string) => `
generator client {
  provider = "prisma-client"
  output = "generated/${provider}"
  moduleFormat = "esm"
  importFileExtension = "js"
}
datasource db {
  provider = "${provider}"
}
model orders {
  id Int @id
}`;

async function succeed(cwd: string, command: string, ...args: string[]) {
  // Without the variable, Prisma's command asks its makers for news.
  const { code, output } = await new TestProcess(command, args, { cwd, env: { CHECKPOINT_DISABLE: "1" }, input: "" })
    .exited;
  expect(code, output).toBe(0);
}

let ORMS: Record<string, (url: string, kind: string) => any>;

// Compiling the application is the test of the types.
beforeAll(async () => {
  const changedAt = (path: string) => statSync(join(APPLICATION, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json"))
    await succeed(
      APPLICATION,
      "npm",
      "ci",
      "--prefix",
      ".",
      "--ignore-scripts",
      "--prefer-offline",
      "--no-audit",
      "--no-fund",
    );

  const folder = folderWith(Object.fromEntries(PROVIDERS.map((each) => [`app/${each}.prisma`, schemaFor(each)])));
  const app = join(folder, "app");
  for (const file of ["package.json", "orms.ts", "types.ts"]) cpSync(join(APPLICATION, file), join(app, file));
  symlinkSync(join(APPLICATION, "node_modules"), join(folder, "node_modules"));
  mkdirSync(join(app, "node_modules"));
  symlinkSync(ROOT, join(app, "node_modules/carillon"));

  const prisma = join(APPLICATION, "node_modules/.bin/prisma");
  await Promise.all(PROVIDERS.map((each) => succeed(app, prisma, "generate", "--schema", `${each}.prisma`)));
  const flags = "--strict --skipLibCheck --module nodenext --target es2023 --types node --outDir node_modules/built";
  await succeed(app, join(ROOT, "node_modules/.bin/tsc"), ...flags.split(" "), "orms.ts", "types.ts");
  cpSync(join(app, "package.json"), join(app, "node_modules/built/package.json"));
  ({ ORMS } = await import(pathToFileURL(join(app, "node_modules/built/orms.js")).href));
}, 600_000);

describeEachStore(
  "an ORM's transaction",
  (store) => {
    const onPostgresOnly = store.kind === "postgres" ? ["postgres.js", "Drizzle on postgres.js"] : [];

    it.each(["Prisma", "Drizzle", "Kysely", "Knex", "TypeORM", ...onPostgresOnly])("is joined: %s", async (name) => {
      const { s, url, calls } = await startKit(store, { now: new Date() });
      await query(url, "CREATE TABLE orders (id int PRIMARY KEY)");
      const client = connect({ store: url });
      onTestFinished(() => client.close());
      const orm = await ORMS[name](url, store.kind);
      onTestFinished(() => orm.close());
      const hourly = [{ every: "1h", startAt: "2100-01-01T00:00:00Z" }];
      await s.jobs.put([
        { name: "007", data: AWKWARD, triggers: hourly },
        { name: "old", triggers: hourly },
      ]);
      const reminder = await s.runs.schedule("work", { key: "reminder", in: "1d", data: AWKWARD });

      const work = async (adapt: () => never, addOrder: (id: number) => Promise<void>) => {
        await addOrder(1);
        const send = () =>
          client.runs.schedule("work", { key: AWKWARD, data: { text: AWKWARD }, transaction: adapt() });
        const [first, second] = await Promise.all([send(), send()]);
        expect([first.duplicate, second]).toEqual([false, { id: first.id, duplicate: true }]);
        const transaction = adapt();
        await expect(
          client.runs.schedule("other", [{ key: "free" }, { key: AWKWARD }], { transaction }),
        ).rejects.toMatchObject({ code: "conflict" });
        expect(await client.runs.cancelByKey("reminder", { transaction })).toEqual({
          ...(await s.runs.get(reminder)),
          state: "cancelled",
          notBefore: undefined,
        });
        const jobs = [{ name: "007", data: `${AWKWARD}!`, triggers: hourly }, { name: AWKWARD }];
        expect(await client.jobs.put(jobs, { transaction })).toMatchObject([
          { outcome: "updated" },
          { outcome: "created" },
        ]);
        await client.jobs.delete("old", { transaction });
        await addOrder(2);
      };
      const stored = async () => ({
        orders: (await query(url, "SELECT id FROM orders")).length,
        jobs: (await s.jobs.list()).items.map((job) => [job.name, job.data, job.status.version]),
        runs: (await s.runs.list()).items.map((run) => run.state).sort(),
      });

      const before = await stored();
      await expect(
        orm.transact((...args: [never, never]) => work(...args).then(() => Promise.reject(new Error("undo")))),
      ).rejects.toThrow(/^undo$/);
      await expect(async () => client.runs.schedule("work", { transaction: orm.outside() })).rejects.toThrow(
        /^transaction: /,
      );
      expect(await stored()).toEqual(before);

      await orm.transact(work);
      await s.advance("5m");
      expect(await stored()).toEqual({
        orders: 2,
        jobs: [
          ["007", `${AWKWARD}!`, 2],
          [AWKWARD, undefined, 1],
        ],
        runs: ["cancelled", "succeeded"],
      });
      expect(calls.map((call) => call.data)).toEqual([{ text: AWKWARD }]);
    });

    if (store.kind !== "mysql") return;

    it("says what Prisma needs on MySQL 8", async () => {
      const { s, url } = await startKit(store);
      const orm = await ORMS.Prisma(url, "mariadb");
      onTestFinished(() => orm.close());
      const work = (adapt: () => never) => s.runs.schedule("work", { transaction: adapt() });
      await expect(orm.transact(work)).rejects.toThrow(
        /MySQL cannot prepare a savepoint; give PrismaMariaDb the option/,
      );
    });
  },
  { kinds: ["postgres", "mariadb", "mysql"] },
);
