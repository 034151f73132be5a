import { describe, expect, it } from "vitest";
import { connect } from "../../src/index.js";
import { releasedStore, seen, upgrade } from "../store/released.js";
import { describeEachStore } from "../support/stores.js";
import { serve } from "./kit.js";

const refusal = (pool: string) => ({ code: "forbidden", message: expect.stringContaining(`the pool "${pool}"`) });

async function serveTeams() {
  const { scheduler, url } = await serve();
  await scheduler.jobs.put([
    { group: "mine", name: "own", executor: "ours" },
    { group: "theirs", name: "pay", executor: "payroll" },
  ]);
  const tokenWith = async (pools?: string[]) => {
    const { secret } = await scheduler.tokens.create({
      name: "team",
      numbered: true,
      role: "admin",
      groups: ["mine"],
      pools,
    });
    return connect({ url, token: secret });
  };
  return { scheduler, url, tokenWith };
}

describe("a token that is limited to groups", () => {
  it("has the pools that its groups' jobs use, and cannot add one by putting a job", async () => {
    const { scheduler, tokenWith } = await serveTeams();
    const team = await tokenWith();
    const [inside, outside] = ["ours", "payroll"].map((executor) => ({ group: "mine", executor }));
    const both = [
      { ...inside, name: "a" },
      { ...outside, name: "b" },
    ];
    for (const attempt of [
      () => team.runs.schedule("pay", outside),
      () => team.runs.schedule("pay", [inside!, outside!]),
      () => team.jobs.put(both),
      () => team.jobs.put({ ...outside, name: "own" }),
      () => team.jobs.apply({ jobs: both }, { source: "file" }),
      () => team.tokens.create({ name: "wider", role: "operator", groups: ["mine"], pools: ["payroll"] }),
    ]) {
      await expect(attempt()).rejects.toMatchObject(refusal("payroll"));
    }
    expect((await team.jobs.list()).items).toMatchObject([{ name: "own", executor: "ours" }]);
    expect((await team.runs.list()).items).toEqual([]);
    expect(await team.jobs.put(both[0]!)).toMatchObject({ outcome: "created" });

    await scheduler.jobs.put(both[1]!);
    expect(await team.runs.schedule("pay", outside)).toMatchObject({ duplicate: false });
    await scheduler.jobs.delete({ group: "mine", name: "b" });
    await expect(team.jobs.put(both[1]!)).rejects.toMatchObject(refusal("payroll"));
  });

  it("has only the pools that it was made with, even for its groups' jobs and runs", async () => {
    const { scheduler, tokenWith } = await serveTeams();
    const team = await tokenWith(["fresh"]);
    const job = { group: "mine", name: "own" };
    const ended = async (start: Promise<{ id: string }>) => {
      const { id } = await start;
      await team.runs.cancel(id);
      await expect.poll(async () => (await team.runs.get(id))!.state).toBe("cancelled");
      return id;
    };
    const [ofJob, oneOff, allowed] = await Promise.all([
      ended(scheduler.jobs.run(job)),
      ended(scheduler.runs.schedule("work", { group: "mine", executor: "ours" })),
      ended(team.runs.schedule("work", { group: "mine", executor: "fresh" })),
    ]);
    for (const attempt of [
      () => team.jobs.run(job),
      () => team.triggers.put(job, "often", { every: "1s" }),
      () => team.backfills.start(job, { from: "2020-01-01", to: "2020-01-02" }),
      () => team.runs.retry(ofJob),
      () => team.runs.retry(oneOff),
    ]) {
      await expect(attempt()).rejects.toMatchObject(refusal("ours"));
    }
    expect((await team.runs.retryMany({ ids: [ofJob, oneOff, allowed] })).changed).toEqual([allowed]);

    await team.jobs.put({ ...job, executor: "fresh" });
    expect(await team.runs.retry(ofJob)).toMatchObject({ state: "pending" });
  });

  it("hands its named pools down to the tokens that it makes", async () => {
    const { url, tokenWith } = await serveTeams();
    const made = await (await tokenWith(["fresh"])).tokens.create({ name: "ci", role: "operator", groups: ["mine"] });
    const ci = connect({ url, token: made.secret });
    expect(await ci.tokens.self()).toMatchObject({ groups: ["mine"], pools: ["fresh"] });
    await expect(ci.jobs.run({ group: "mine", name: "own" })).rejects.toMatchObject(refusal("ours"));
  });

  it("is the only kind that takes pools", async () => {
    const { scheduler } = await serve();
    await expect(scheduler.tokens.create({ name: "x", role: "admin", pools: ["a"] })).rejects.toThrow(
      "pools: goes only with groups",
    );
  });
});

describeEachStore(
  "the tokens that 0.1.0 stored",
  (store) => {
    it("keep the pools that their groups' jobs use, and lose the others", async () => {
      const { s } = await upgrade(await releasedStore(store), { standby: true, listen: "127.0.0.1:0" });
      const as = (name: string) => connect({ url: s.url!, token: seen.tokens[name] });
      const { executor } = (await s.jobs.get({ group: "billing", name: "settle" }))!;
      await as("billing").runs.schedule("work", { group: "billing", executor });
      await as("admin").runs.schedule("work", { executor: "payroll" });
      const elsewhere = as("billing").runs.schedule("work", { group: "billing", executor: "payroll" });
      await expect(elsewhere).rejects.toMatchObject(refusal("payroll"));
      const jobless = as("no-jobs").runs.schedule("work", { group: "empty", executor });
      await expect(jobless).rejects.toMatchObject(refusal(executor));
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
