/** A large call is planned and stored a slice at a time, and must behave as a small one does. */
import { expect, it } from "vitest";
import { readBody } from "../../src/http/body.js";
import { LIMITS } from "../../src/model/limits.js";
import { at, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const range = (count: number) => Array.from({ length: count }, (_, i) => i);
const filler = range(1200).map((i) => ({ name: `filler-${i}`, task: "work" }));
const after = (name: string, upstream: string) => ({ name, task: "work", triggers: [{ dependsOn: [upstream] }] });

describeEachStore("a large call", (store) => {
  it("links jobs that are in different slices, whichever comes first", async () => {
    const { s } = await startKit(store);
    const first = { name: "first", task: "work", triggers: [{ at: at(10) }] };
    await s.jobs.put([after("third", "second"), first, ...filler, after("second", "first")]);
    await s.advance("20s");
    expect(await storyOf(s, "third")).toEqual(["10 succeeded"]);
  });

  it("leaves nothing if its last job is refused", async () => {
    const { s } = await startKit(store);
    await expect(s.jobs.put([after("a", "b"), ...filler, after("b", "a")])).rejects.toThrow(/depend on each other/);
    await expect(s.jobs.put([...filler, filler[0]!])).rejects.toMatchObject({
      issues: [{ path: ["jobs", 1200, "name"] }],
    });
    expect((await s.jobs.list()).items).toEqual([]);
  });

  it("does not prune a job that another source's job depends on", async () => {
    const { s } = await startKit(store);
    await s.jobs.apply({ source: "ours", jobs: filler });
    await s.jobs.put(after("theirs", "filler-1"));
    await expect(s.jobs.apply({ source: "ours", jobs: [] }, { prune: true })).rejects.toThrow(/theirs/);
    expect(await s.jobs.get("filler-0")).not.toBeNull();
  });

  it("stores what a small call would", async () => {
    const { s } = await startKit(store);
    const job = {
      name: "varied",
      task: "work",
      data: { text: "账单\u2028\ud83d", nothing: null, when: at(5) },
      retry: { maxAttempts: 3, backoff: "2s" },
      timeout: undefined,
      limits: [{ concurrency: 2, by: "data.text" }],
      triggers: [{ every: "1h", startAt: at(100), endAt: at(9000) }],
    };
    await s.jobs.put(job);
    expect((await s.jobs.put([...filler, job])).at(-1)).toMatchObject({ name: "varied", outcome: "unchanged" });
  });

  it("gives each one-off its own outcome, in order", async () => {
    const { s } = await startKit(store);
    const runs = range(5200).map((i) => ({ in: "1h", data: { i }, key: i % 5100 === 7 ? "twice" : undefined }));
    const outcomes = await s.runs.schedule("work", runs);
    expect(outcomes[5107]).toEqual({ id: outcomes[7]!.id, duplicate: true });
    expect(new Set(outcomes.map(({ id }) => id)).size).toBe(5199);
    for (const i of [0, 7, 2600, 5199]) expect(await s.runs.get(outcomes[i]!.id)).toMatchObject({ data: { i } });
  });
});

it("a long list in a body is whole, and a fault in it is placed by its index", async () => {
  const read = (last: string) =>
    readBody(
      [Buffer.from(`{"runs":[${'{"data":[1]},'.repeat(250)}{"data":${last}}],"task":"a"}`)],
      LIMITS.body,
      "runs",
    );
  const { runs, task } = await read("2");
  expect([task, ...(runs as Iterable<unknown>)]).toEqual(["a", ...Array(250).fill({ data: [1] }), { data: 2 }]);
  await expect(read("1234567890123456789")).rejects.toMatchObject({ issues: [{ path: ["runs", 250, "data"] }] });
});
