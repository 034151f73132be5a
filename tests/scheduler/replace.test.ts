import { expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/index.js";
import { describeEachStore } from "../support/stores.js";
import { connectAsApplication } from "../transactions/kit.js";
import { at, startKit } from "./kit.js";

const replace = (n: number, more: object = {}) => ({
  key: "doc",
  onDuplicate: "replace" as const,
  data: { n },
  ...more,
});

describeEachStore("replacing the run that holds a key", (store) => {
  it("moves a pending run either way and replaces its data, and else makes a new one", async () => {
    const { s, calls } = await startKit(store);
    const first = await s.runs.schedule("work", replace(1, { in: "10s" }));
    await s.advance("5s");
    expect(await s.runs.schedule("work", replace(2, { in: "1h" }))).toEqual({ id: first.id, duplicate: true });
    await s.advance("1m");
    await s.runs.schedule("work", [replace(3), replace(4, { in: "5s", data: { n: 4, takes: "10s" } })]);
    expect(await s.runs.getByKey("doc")).toMatchObject({
      id: first.id,
      scheduledAt: at(70).toISOString(),
      data: { n: 4 },
    });
    await s.advance("6s");

    const [second, again] = await s.runs.schedule("work", [replace(5), replace(6, { in: "1s" })]);
    expect([second!.duplicate, again]).toEqual([false, { id: second!.id, duplicate: true }]);
    await s.advance("1m");
    expect((await s.runs.getByKey("doc"))!.id).toBe(second!.id);
    const third = await s.runs.schedule("work", replace(7, { in: "1s", keyTtl: "1m" }));
    await s.runs.cancel(third);
    expect((await s.runs.schedule("work", replace(8, { keyTtl: "1m" }))).duplicate).toBe(false);
    await s.advance("2h");
    expect(calls.map((call) => [call.at, call.data.n])).toEqual([
      [70, 4],
      [72, 6],
      [131, 8],
    ]);
    expect(await s.runs.getByKey("doc")).toBeNull();
  });

  it("leaves one run of callers who race, and refuses what makes no sense", async () => {
    const { s, calls } = await startKit(store);
    const all = await Promise.all(
      Array.from({ length: 20 }, (_, n) => s.runs.schedule("work", [replace(n, { in: "1s" }), {}])),
    );
    expect(new Set(all.map(([run]) => run!.id)).size).toBe(1);
    const { data } = (await s.runs.getByKey("doc"))!;
    await expect(s.runs.schedule("other", replace(0))).rejects.toThrow("is held by a run of the task");
    await expect(s.runs.schedule("work", { onDuplicate: "replace" })).rejects.toThrow("key: is required");
    await s.advance("2s");
    expect(calls.filter((call) => "n" in call.data).map((call) => call.data)).toEqual([data]);
  });
});

describeEachStore(
  "replacing a run from elsewhere",
  (store) => {
    it("never starts the old one, though its owner has not heard", async () => {
      const { s, calls, url } = await startKit(store);
      const client = connect({ store: url });
      onTestFinished(() => client.close());
      await s.runs.schedule("work", replace(1, { in: "10s" }));
      await s.settle();
      // The news goes to a shard that nobody owns, so only the commit can find the change.
      const { transaction, run, begin } = await connectAsApplication(url);
      await begin();
      await client.runs.schedule("work", { ...replace(2, { at: at(20) }), transaction });
      await run("UPDATE carillon_changes SET shard = 1000");
      await run("COMMIT");
      await s.advance("1m");
      expect(calls.map((call) => [call.at, call.data.n])).toEqual([[20, 2]]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
