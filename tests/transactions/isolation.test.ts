import { expect, it } from "vitest";
import { at, startKit } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";
import { connectAsApplication } from "./kit.js";

const hourly = [{ every: "1h", startAt: at(3600) }];
const TRY_AGAIN = /run the transaction again|could not serialize|try restarting transaction/;

describeEachStore(
  "a caller's transaction that stays open",
  (store) => {
    async function start() {
      const kit = await startKit(store);
      return { ...kit, ...(await connectAsApplication(kit.url)) };
    }

    // Whatever is held up here waits until the test's time is over.
    it.each(["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])(
      "holds up no other job or key at %s",
      async (level) => {
        const { s, calls, transaction, run, begin } = await start();
        const names = ["a", "b", "c", "d", "e"];
        await s.jobs.put(names.map((name) => ({ name, triggers: hourly })));
        await s.jobs.put({ name: "work", triggers: [{ every: "1s" }] });
        await s.jobs.put({ name: "newest", triggers: hourly });
        await s.runs.schedule("work", { key: "later", in: "1h" });
        await s.settle();

        await begin(level);
        await s.runs.schedule("work", { key: "mine", transaction });
        await s.runs.cancelByKey("missing", { transaction });
        await s.runs.cancelByKey("later", { transaction });
        await s.jobs.put(
          [
            { name: "b", data: { v: 1 } },
            { name: "mine", triggers: hourly },
          ],
          { transaction },
        );
        await s.jobs.delete("newest", { transaction });

        await s.jobs.put(
          ["a", "c", "m", "n", "z"].map((name) => ({ name, triggers: [...hourly, { cron: "0 9 * * *" }] })),
        );
        // At SERIALIZABLE MySQL locks all that is read, and a deletion reads the dependencies.
        if (store.kind === "postgres" || level !== "SERIALIZABLE")
          await s.jobs.put({ name: "after-a", triggers: [{ dependsOn: ["a"] }] });
        await s.jobs.delete("d");
        await s.jobs.pause("e");
        await s.runs.schedule(
          "work",
          Array.from({ length: 20 }, (_, i) => ({ key: `other-${i}` })),
        );
        await s.advance("2s");
        expect(calls).toHaveLength(23);
        await run("COMMIT");
        await s.settle();
        expect(calls).toHaveLength(24);
      },
    );

    it("holds up no other job's fires when its own job, run and key come due", async () => {
      const { s, calls, transaction, run, begin } = await start();
      const job = (name: string, version: number) => ({
        name,
        task: "work",
        data: { version },
        triggers: [{ at: at(1) }],
      });
      await s.jobs.put([job("mine", 1), job("other", 1)]);
      await s.runs.schedule("work", { at: at(1), key: "cancelled", data: { key: "cancelled" } });
      await s.runs.schedule("work", { at: at(1), key: "repeated", data: { key: "repeated" } });
      await s.settle();

      await begin();
      await s.jobs.put(job("mine", 2), { transaction });
      await s.runs.cancelByKey("cancelled", { transaction });
      await s.runs.schedule("work", { key: "repeated", transaction });
      const advancing = s.advance("2s");
      await expect
        .poll(async () => (await s.runs.list({ job: "other" })).items)
        .toMatchObject([{ state: "succeeded" }]);
      await run("COMMIT");
      await advancing;

      const states = async () => (await s.advance("1s"), (await s.runs.list()).items.map(({ state }) => state).sort());
      await expect.poll(states).toEqual(["cancelled", "succeeded", "succeeded", "succeeded"]);
      expect(calls.map((call): string => call.data.key ?? `${call.job} ${call.data.version}`).sort()).toEqual([
        "mine 2",
        "other 1",
        "repeated",
      ]);
    });

    it("holds up no edit of another job by adding a dependency", async () => {
      const { s, transaction, run, begin } = await start();
      await s.jobs.put([{ name: "up" }, { name: "other" }]);
      await begin();
      await s.jobs.put({ name: "down", triggers: [{ dependsOn: ["up"] }] }, { transaction });
      const deleting = s.jobs.delete("up").catch((error) => error);
      await s.jobs.put({ name: "new" });
      await s.jobs.delete("other");
      await run("COMMIT");
      expect(await deleting).toMatchObject({ code: "conflict" });
    });

    it("holds up nothing through the calls that wait for it, which then come after it", async () => {
      const { s, transaction, run, begin } = await start();
      await begin();
      const mine = await s.runs.schedule("work", { key: "k", in: "1h", transaction });
      await s.jobs.put({ name: "mine", triggers: hourly }, { transaction });
      const pausing = s.groups.pause("default");
      // The first goes alone, and the others would share one transaction.
      const [first, waiting, free] = ["first", "k", "free"].map((key) => s.runs.schedule("work", { key, in: "1h" }));
      await Promise.all([first, free]);
      await s.jobs.put({ name: "other" });
      await run("COMMIT");
      expect(await waiting).toEqual({ id: mine.id, duplicate: true });
      await pausing;
      expect((await s.jobs.get("mine"))!.status.nextFireAt).toBeNull();
    });

    it("takes turns with another that creates the same job, and lets one that creates another pass", async () => {
      const { s, url, transaction, run, begin } = await start();
      const second = await connectAsApplication(url);
      await Promise.all([begin(), second.begin()]);
      await s.jobs.put({ name: "a", triggers: hourly }, { transaction });
      await s.jobs.put({ name: "b", triggers: hourly }, { transaction: second.transaction });
      const waiting = s.jobs.put({ name: "a", data: { v: 2 } }, { transaction: second.transaction });
      await s.jobs.put({ name: "c", triggers: hourly }, { transaction });
      await run("COMMIT");
      expect(await waiting).toMatchObject({ outcome: "updated" });
      await second.run("COMMIT");
      expect(await s.jobs.get("a")).toMatchObject({ data: { v: 2 }, triggers: [] });
    });

    it("never acts on what its snapshot shows, where that is out of date", async () => {
      const { s, transaction, run, begin } = await start();
      /** The call either gives the right result or asks for the transaction to be run again. */
      async function behind<T>(meanwhile: () => Promise<unknown>, call: () => Promise<T>): Promise<T> {
        await begin("REPEATABLE READ");
        await meanwhile();
        const outcome = await call().catch(async (error) => {
          if (!TRY_AGAIN.test(error.message)) return error;
          await run("ROLLBACK");
          await begin("REPEATABLE READ");
          return call().catch((again) => again);
        });
        await run("COMMIT");
        return outcome;
      }
      const later = (key: string) => s.runs.schedule("work", { key, in: "1h" });
      const inside = (key: string) => s.runs.schedule("work", { key, in: "1h", transaction });
      let id = "";

      expect(
        await behind(
          () => later("a"),
          () => inside("a"),
        ),
      ).toMatchObject({ duplicate: true });
      expect(
        await behind(
          () => s.runs.cancelByKey("a"),
          () => inside("a"),
        ),
      ).toMatchObject({ duplicate: false });
      expect(
        await behind(
          () => later("b"),
          () => s.runs.cancelByKey("b", { transaction }),
        ),
      ).toMatchObject({ state: "cancelled" });
      expect(
        await behind(
          async () => ({ id } = await later("c")),
          () => s.runs.cancel(id, { transaction }),
        ),
      ).toMatchObject({ state: "cancelled" });

      await behind(
        () => s.jobs.put({ name: "new", triggers: hourly }),
        () => s.jobs.delete("new", { transaction }),
      );
      expect(await s.jobs.get("new")).toBeNull();
      await behind(
        () => s.groups.pause("held"),
        () => s.jobs.put({ group: "held", name: "a", triggers: hourly }, { transaction }),
      );
      expect((await s.jobs.get({ group: "held", name: "a" }))!.status.nextFireAt).toBeNull();

      await s.jobs.put([{ name: "up" }, { name: "brief" }]);
      const dependent = (name: string, upstream: string) => ({ name, triggers: [{ dependsOn: [upstream] }] });
      expect(
        await behind(
          () => s.jobs.put(dependent("down", "up")),
          () => s.jobs.delete("up", { transaction }),
        ),
      ).toMatchObject({ message: expect.stringMatching(/down depends on it/) });
      expect(
        await behind(
          () => s.jobs.delete("brief"),
          () => s.jobs.put(dependent("late", "brief"), { transaction }),
        ),
      ).toMatchObject({ message: expect.stringMatching(/no job "brief"/) });
    });
  },
  { kinds: ["postgres", "mariadb", "mysql"] },
);
