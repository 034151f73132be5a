import { expect, it, onTestFinished, vi } from "vitest";
import { pipe } from "../../src/link/pipe.js";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { Committer } from "../../src/scheduler/firing/committing/committer.js";
import { scriptedExecutor } from "./scripted-executor.js";

/** Gives a `recover` run to one scripted executor after another, each of which dies after saying what `act` returns. */
async function loseAgainAndAgain(act: (dispatch: any) => object | undefined) {
  const { scheduler: s, node } = await launch({ store: "memory:", logger: createLogger({ level: "silent" }) });
  onTestFinished(() => s.stop());
  const trials: (number | undefined)[] = [];
  const startExecutor = (id = `e${trials.length}`) => {
    const [nodeEnd, own] = pipe();
    const send = (message: object | undefined) => message && own.send(JSON.stringify(message));
    own.listen({
      message(text) {
        const { type, runs } = JSON.parse(text);
        if (type !== "run") return;
        trials.push(runs[0].trial);
        send(act(runs[0]));
        own.close("killed");
        setImmediate(() => {
          node.fleet.listener!.died(node.fleet.peer(id));
          startExecutor();
        });
      },
      closed() {},
    });
    node.fleet.attach(nodeEnd);
    send({ type: "executor", id, pool: "default", label: id, tasks: ["work"], concurrency: 1 });
    send({ type: "credit", window: 1, others: 0 });
  };
  startExecutor();
  const { id } = await s.runs.schedule("work", { recover: true });
  await expect.poll(async () => (await s.runs.get(id))!.finishedAt).not.toBeNull();
  return { run: (await s.runs.get(id))!, trials };
}

const result = (dispatch: object, outcome: string) => ({ type: "results", results: [{ ...dispatch, outcome }] });

it("gives up a run that dies during each of its trials, and invents no start for it", async () => {
  const { run, trials } = await loseAgainAndAgain(() => undefined);
  expect(run).toMatchObject({ state: "lost", attempt: 11, startedAt: null });
  expect(trials).toEqual([undefined, undefined, ...Array(9).fill(2000)]);
});

it("holds no loss against a run that had outlasted its trial, and doubles the trial", async () => {
  const { run, trials } = await loseAgainAndAgain((dispatch) =>
    dispatch.attempt === 15
      ? result(dispatch, "succeeded")
      : { type: "updates", updates: [{ ...dispatch, ranFor: dispatch.trial ?? 0 }] },
  );
  expect(run).toMatchObject({ state: "succeeded", attempt: 15 });
  expect(trials.slice(1, 5)).toEqual([undefined, 2000, 4000, 8000]);
});

it("holds no deploy against a run", async () => {
  const { run, trials } = await loseAgainAndAgain((each) => result(each, each.attempt < 15 ? "lost" : "succeeded"));
  expect([run.state, trials]).toEqual(["succeeded", Array(15).fill(undefined)]);
});

it("keeps the results that had arrived, and the runs not yet sent, when an executor dies while the store is away", async () => {
  const { scheduler: s, node } = await launch({ store: "memory:", logger: createLogger({ level: "silent" }) });
  onTestFinished(() => s.stop());
  const executor = scriptedExecutor(node, { window: 20, concurrency: 2 });
  await s.runs.schedule(
    "remote",
    Array.from({ length: 20 }, () => ({})),
  );
  const states = async () => (await s.runs.list({ limit: 100 })).items.map(({ state }) => state).sort();
  await expect.poll(states).toEqual(Array(20).fill("running"));
  await expect.poll(() => executor.dispatches.length).toBe(4);

  const outage = vi.spyOn(Committer.prototype, "commit").mockRejectedValue(new Error("the store is away"));
  for (const dispatch of executor.dispatches.slice(0, 3)) executor.report(dispatch);
  executor.die();
  await expect.poll(() => outage.mock.calls.length).toBeGreaterThan(1);
  outage.mockRestore();
  await node.engine.idle();
  node.fleet.listener!.died(node.fleet.peer("scripted"));

  // Four had been sent, and no result could be stored to make room for another.
  const expected = Object.entries({ lost: 1, pending: 16, succeeded: 3 }).flatMap(([state, n]) => Array(n).fill(state));
  await expect.poll(states).toEqual(expected);
});
