import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { checkOptions } from "../../src/node/options.js";
import { openStore } from "../../src/store/open.js";
import { at, secondsOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";
import { childrenOf, startParent } from "./kit.js";

describeEachStore("steps", (store) => {
  it("are each done once, through waits and retries, and the waits spend no attempt", async () => {
    const done: string[] = [];
    const { s, begin, calls } = await startParent(store, async ({ step, attempt }) => {
      const list = await step.run("list é😀", () => (done.push("list"), { at: at(0), ids: [3, 1, 2], nul: "\0" }));
      const results = await step.call(
        "each",
        "work",
        list.ids.map((id) => ({ data: { takes: `${id}s`, returns: id === 2 ? undefined : id } })),
      );
      await step.sleep("rest", "1h");
      const later = await step.schedule("later", "work", { key: "k", in: "1d" });
      if (attempt === 1) throw new Error("once");
      return [list, results, later.duplicate, await step.call("none", "work", [])];
    });
    const { id, read } = await begin({ group: "g", retry: { maxAttempts: 2 } });
    await s.advance("2s");
    expect(await read()).toMatchObject({ state: "pending", attempt: 1, postponed: { steps: ["each"] } });
    expect((await read()).notBefore).toBeUndefined();
    expect((await s.runs.steps(id))[1]).toMatchObject({ state: "waiting", children: { total: 3, ended: 2 } });
    await s.advance("1s");
    expect(secondsOf((await read()).notBefore!)).toBe(3603);
    await s.advance("2h");

    const list = { at: at(0).toISOString(), ids: [3, 1, 2], nul: "\0" };
    expect(await read()).toMatchObject({ state: "succeeded", attempt: 2, result: [list, [3, 1, null], false, []] });
    expect([done, calls.length]).toEqual([["list"], 3]);
    expect((await s.runs.steps(id)).map(({ kind, state }) => `${kind} ${state}`)).toEqual(
      ["run", "call", "sleep", "schedule", "call"].map((kind) => `${kind} succeeded`),
    );
    expect((await childrenOf(s, id, "each"))[1]).toMatchObject({ group: "g", parent: { id, step: "each", index: 1 } });
    expect((await s.runs.list({ state: "pending" })).items).toEqual(await childrenOf(s, id, "later"));
  });

  it("keep a job's run out of the count of waiting work until it is due again", async () => {
    const { s } = await startParent(store, async ({ step, data }) => {
      if (data === "call") await step.call("child", "work", { in: "1h" });
      else if (data === "sleep") await step.sleep("rest", "10s");
      else throw new Error("to be retried");
    });
    const shared = {
      task: "parent",
      retry: { maxAttempts: 2, backoff: "1h" },
      limits: [{ name: "l", concurrency: 3 }],
    };
    for (const name of ["call", "sleep", "retry"])
      await s.jobs.put({ name, data: name, triggers: [{ at: at(1) }], ...shared });
    await s.advance("2s");
    expect(await s.stats.attention()).toMatchObject({ running: 0, waiting: 0, retrying: [{ job: "retry" }] });
    await s.limits.override("l", { concurrency: 0 });
    await s.advance("10s");
    expect(await s.stats.attention()).toMatchObject({ running: 0, waiting: 1 });
  });

  it("throw a child's failure, take in its retry by hand, and are cancelled with their parent", async () => {
    const { s, begin } = await startParent(store, ({ step, data }) => step.call("all", data.task, data.runs));
    const runs = [{ data: { returns: 1 } }, { data: { fails: 1, takes: "1s", returns: 2 } }];
    const { id, read } = await begin({ data: { task: "work", runs }, retry: { maxAttempts: 3 } });
    await s.advance("1s");
    const [good, bad] = await childrenOf(s, id, "all");
    const message = `The child ${bad!.id} of the step "all" (work, index 1) failed: attempt 1 failed`;
    expect(await read()).toMatchObject({ state: "failed", attempt: 1, error: { name: "ChildError", message } });
    expect((await s.runs.children(id, { step: "all", only: "failed" })).items).toMatchObject([{ index: 1 }]);
    await s.runs.retryMany({ ids: [id, good!.id, bad!.id] });
    await s.settle();
    expect((await read()).state).toBe("pending");
    await s.advance("1s");
    expect(await read()).toMatchObject({ state: "succeeded", result: [1, 2] });

    const leaves = { task: "work", runs: [{ data: { takes: "1h" } }, { in: "1d" }, {}] };
    const top = await begin({ data: { task: "parent", runs: [{ data: leaves }] } });
    await s.runs.cancel(top.id);
    await s.settle();
    const [middle] = await childrenOf(s, top.id, "all");
    const all = [await top.read(), middle!, ...(await childrenOf(s, middle!.id, "all"))];
    expect(all.map((run) => run.finishedAt && run.state)).toEqual([...Array(4).fill("cancelled"), "succeeded"]);
  });
});

describeEachStore(
  "retention",
  (store) => {
    it("keeps results for a parent that outlives its children, and deletes steps with their run", async () => {
      const { s, url, begin } = await startParent(
        store,
        async ({ step }) => {
          const result = await step.call("child", "work", { data: { returns: 5 } });
          await step.sleep("long", "10d");
          return result;
        },
        { retention: undefined },
      );
      const opened = await openStore(checkOptions({ store: url }));
      onTestFinished(() => opened.close());
      const rowsLeft = async () =>
        (await opened.db.all(sql`SELECT run_id FROM {run_steps} UNION ALL SELECT run_id FROM {step_children}`)).length;
      const { id, read } = await begin();
      await s.advance("8d");
      await expect.poll(() => childrenOf(s, id, "child")).toEqual([null]);
      await s.advance("2d");
      expect([(await read()).result, await rowsLeft()]).toEqual([5, 3]);
      await s.advance("8d");
      await expect.poll(rowsLeft).toBe(0);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
