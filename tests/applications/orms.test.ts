import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { connect, type StoreClient, task } from "../../src/index.js";
import { startTestScheduler, type TestScheduler } from "../../src/testing/index.js";
import { buildOrms } from "./build-orms.js";
import { copyApplication, INSTALL_TIME } from "./kit.js";
import { query } from "../support/servers/sql.js";
import { describeEachStore } from "../support/stores.js";
import { AWKWARD } from "../transactions/kit.js";

let ORMS: Record<string, (url: string, kind: string) => any>;

// Compiling the application is the test of the types.
beforeAll(async () => {
  ORMS = await buildOrms(await copyApplication("orms"));
}, INSTALL_TIME);

describeEachStore(
  "an ORM's transaction",
  (store) => {
    // The ORMs share a store, in which each has a group of its own.
    let url: string;
    let s: TestScheduler;
    let client: StoreClient;
    const calls: unknown[] = [];

    beforeAll(async () => {
      url = await store.freshUrl();
      s = await startTestScheduler({ store: url, tasks: [task("work", ({ data }) => void calls.push(data))] });
      client = connect({ store: url });
      await query(url, "CREATE TABLE orders (id int PRIMARY KEY)");
    });
    afterAll(() => Promise.all([s?.stop(), client?.close()]));

    const onPostgresOnly = store.kind === "postgres" ? ["postgres.js", "Drizzle on postgres.js"] : [];

    it.each(["Prisma", "Drizzle", "Kysely", "Knex", "TypeORM", ...onPostgresOnly])("is joined: %s", async (name) => {
      const group = name;
      calls.length = 0;
      await query(url, "DELETE FROM orders");
      const orm = await ORMS[name](url, store.kind);
      onTestFinished(() => orm.close());
      const hourly = [{ every: "1h", startAt: "2100-01-01T00:00:00Z" }];
      await s.jobs.put([
        { group, name: "007", data: AWKWARD, triggers: hourly },
        { group, name: "old", triggers: hourly },
      ]);
      const reminder = await s.runs.schedule("work", { group, key: "reminder", in: "1d", data: AWKWARD });

      const work = async (adapt: () => never, addOrder: (id: number) => Promise<void>) => {
        await addOrder(1);
        const send = () =>
          client.runs.schedule("work", { group, key: AWKWARD, data: { text: AWKWARD }, transaction: adapt() });
        const [first, second] = await Promise.all([send(), send()]);
        expect([first.duplicate, second]).toEqual([false, { id: first.id, duplicate: true }]);
        const transaction = adapt();
        await expect(
          client.runs.schedule(
            "other",
            [
              { group, key: "free" },
              { group, key: AWKWARD },
            ],
            { transaction },
          ),
        ).rejects.toMatchObject({ code: "conflict" });
        expect(await client.runs.cancelByKey("reminder", { group, transaction })).toEqual({
          ...(await s.runs.get(reminder)),
          state: "cancelled",
          notBefore: undefined,
        });
        const jobs = [
          { group, name: "007", data: `${AWKWARD}!`, triggers: hourly },
          { group, name: AWKWARD },
        ];
        expect(await client.jobs.put(jobs, { transaction })).toMatchObject([
          { outcome: "updated" },
          { outcome: "created" },
        ]);
        await client.jobs.delete({ group, name: "old" }, { transaction });
        await addOrder(2);
      };
      const stored = async () => ({
        orders: (await query(url, "SELECT id FROM orders")).length,
        jobs: (await s.jobs.list({ group })).items.map((job) => [job.name, job.data, job.status.version]),
        runs: (await s.runs.list({ group })).items.map((run) => run.state).sort(),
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
      // The client goes by the database's time.
      await expect
        .poll(() => s.advanceTo(new Date()).then(stored))
        .toEqual({
          orders: 2,
          jobs: [
            ["007", `${AWKWARD}!`, 2],
            [AWKWARD, undefined, 1],
          ],
          runs: ["cancelled", "succeeded"],
        });
      expect(calls).toEqual([{ text: AWKWARD }]);
    });

    if (store.kind !== "mysql") return;

    it("says what Prisma needs on MySQL 8", async () => {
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
