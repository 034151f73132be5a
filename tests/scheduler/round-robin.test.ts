import { expect, it, onTestFinished } from "vitest";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { scriptedExecutor } from "./scripted-executor.js";

it("goes round each pool's executors when one-offs alternate between two pools", async () => {
  const { scheduler: s, node } = await launch({ store: "memory:", logger: createLogger({ level: "silent" }) });
  onTestFinished(() => s.stop());
  const executors = ["a1", "a2", "b1", "b2"].map((id) => scriptedExecutor(node, { id, pool: id[0], window: 20 }));
  await expect.poll(() => node.fleet.linked.filter((peer) => peer.room > 0).length).toBe(4);
  const counts = () => executors.map(({ dispatches }) => dispatches.length);
  for (let sent = 1; sent <= 16; sent++) {
    await s.runs.schedule("remote", { executor: "ab"[sent % 2] });
    await expect.poll(() => counts().reduce((a, b) => a + b)).toBe(sent);
  }
  expect(counts()).toEqual([4, 4, 4, 4]);
});
