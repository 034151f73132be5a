import { expect, it, onTestFinished } from "vitest";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { describeEachStore, type TestStore } from "../support/stores.js";
import { scriptedExecutor } from "./scripted-executor.js";

/** Leaves a one-off with a lost attempt, waiting for its next. Behind a backlog, it waits in the store alone. */
async function loseAttempt(store: TestStore, backlog: number) {
  const url = await store.freshUrl();
  const { scheduler: s, node } = await launch({ store: url, logger: createLogger({ level: "silent" }) });
  onTestFinished(() => s.stop());
  const cutOff = scriptedExecutor(node);
  const { id } = await s.runs.schedule("remote", { recover: true });
  await expect.poll(() => cutOff.dispatches).toHaveLength(1);
  cutOff.die();
  await expect.poll(() => node.fleet.peer("scripted").channel).toBeUndefined();
  const data = "x".repeat(60_000);
  if (backlog > 0) await s.runs.schedule("remote", Array(backlog).fill({ data }));
  await node.engine.idle();
  node.fleet.listener!.died(node.fleet.peer("scripted"));
  const attempts = async () => (await s.runs.get(id))!.attempts.map(({ state }) => state);
  await expect.poll(attempts).toEqual(["lost"]);
  return { s, node, id, attempts, lost: cutOff.dispatches[0] };
}

describeEachStore("the late result of a lost attempt", (store) => {
  it.for([
    ["first in line", 0],
    ["behind a backlog", 100],
  ] as const)("is added to a run that waits %s, with its log and its state", async ([, backlog]) => {
    const { s, node, id, attempts, lost } = await loseAttempt(store, backlog);
    const back = scriptedExecutor(node, { window: 0, concurrency: 500 });
    back.report(lost, { outcome: "failed", state: "page 7", log: [[0, "info", "got this far"]] });
    await expect.poll(attempts).toEqual(["failed"]);
    expect(await s.runs.logs(id, { attempt: 1 })).toMatchObject([{ message: "got this far" }]);

    back.grant(500);
    const next = () => {
      for (const other of back.dispatches.splice(0)) {
        if (other.id === id) return other;
        back.report(other);
      }
    };
    await expect.poll(next).toMatchObject({ attempt: 2, state: "page 7" });
  });

  it("does not replace the state that a later attempt has saved", async () => {
    const { node, attempts, lost } = await loseAttempt(store, 0);
    const back = scriptedExecutor(node);
    await expect.poll(() => back.dispatches).toHaveLength(1);
    back.grant(0);
    back.report(back.dispatches[0], { outcome: "postponed", delay: 0, state: "newer" });
    back.report(lost, { state: "older" });
    await expect.poll(async () => (await attempts())[0]).toBe("succeeded");
    back.grant(1);
    await expect.poll(() => back.dispatches[1]).toMatchObject({ state: "newer" });
  });
});
