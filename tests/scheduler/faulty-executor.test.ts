import { expect, it, onTestFinished } from "vitest";
import { task } from "../../src/index.js";
import { pipe } from "../../src/link/pipe.js";
import { createLogger } from "../../src/runtime/logger.js";
import { launch } from "../../src/node/start.js";

/** A node with one sound task of its own, and a scripted executor for the task "remote". */
async function startBeside(answer: (message: any) => object | undefined) {
  const tasks = [task("sound", () => "fine")];
  const { scheduler: s, node } = await launch({ store: "memory:", tasks, logger: createLogger({ level: "silent" }) });
  onTestFinished(() => s.stop());
  const [nodeEnd, own] = pipe();
  const send = (message: object | undefined) => message && own.send(JSON.stringify(message));
  own.listen({ message: (text) => send(answer(JSON.parse(text))), closed: () => {} });
  node.fleet.attach(nodeEnd);
  send({ type: "executor", id: "faulty", pool: "default", label: "faulty", tasks: ["remote"], concurrency: 1 });
  send({ type: "credit", window: 1, others: 0 });
  return { s, node };
}

it("stops giving work to an executor that refuses every claim, and goes on firing", async () => {
  const { s, node } = await startBeside(({ type, serial, epochs }) =>
    type === "claim" ? { type: "claimed", serial, holding: [], refused: epochs } : undefined,
  );
  await expect.poll(() => node.fleet.peer("faulty")).toMatchObject({ everLinked: true, tasks: new Set() });
  const run = await s.runs.schedule("sound");
  await expect.poll(() => s.runs.get(run)).toMatchObject({ state: "succeeded", attempt: 1 });
});

it("records a malformed result as a failure of that run alone", async () => {
  const { s } = await startBeside(({ type, runs }) => {
    const junk = { outcome: "maybe", ranFor: "long", endedAgo: -5, log: "text", progress: 7 };
    return type === "run" ? { type: "results", results: runs.map((run: object) => ({ ...run, ...junk })) } : undefined;
  });
  const runs = [await s.runs.schedule("remote"), await s.runs.schedule("sound")];
  await expect
    .poll(() => Promise.all(runs.map((run) => s.runs.get(run))))
    .toMatchObject([
      { state: "failed", error: { message: expect.stringMatching(/unknown outcome/) } },
      { state: "succeeded" },
    ]);
});

it("passes over successes that match nothing, and mends their durations", async () => {
  const { s } = await startBeside(({ type, runs: [run] = [] }) => {
    if (type !== "run") return undefined;
    return { type: "successes", work: [run.shard, "x", 0, 0, null, run.fence, 0, 0, run.shard, run.fence, "long", -5] };
  });
  const run = await s.runs.schedule("remote");
  await expect.poll(() => s.runs.get(run)).toMatchObject({ state: "succeeded", finishedAt: expect.any(String) });
});
