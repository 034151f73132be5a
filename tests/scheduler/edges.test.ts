import { expect, it } from "vitest";
import { task } from "../../src/index.js";
import { startTestScheduler } from "../../src/testing/index.js";
import { describeEachStore } from "../support/stores.js";
import { at, START, startKit } from "./kit.js";

describeEachStore("a delay trigger with an end", (store) => {
  it("is completed once no fire is left, and goes on if its end is moved", async () => {
    const { s, starts } = await startKit(store);
    const put = (end: number) =>
      s.jobs.put({ name: "work", data: { takes: "5s" }, triggers: [{ delay: "1m", endAt: at(end) }] });
    const state = async () => (await s.jobs.get("work"))!.status.triggers[0]!.state;
    await put(30);
    await s.advance("1s");
    await put(40);
    expect(await state()).toBe("waiting");
    await s.advance("9s");
    expect(await state()).toBe("completed");
    await put(100);
    await s.advance("5m");
    expect(starts()).toEqual([0, 70]);
  });
});

it("fires nothing until the test scheduler has been handed over", async () => {
  const seen: unknown[] = [];
  const early = task("early", { every: "1h" }, () => void seen.push(s.now().toISOString()));
  const s = await startTestScheduler({ now: START, tasks: [early] });
  await s.settle();
  await s.stop();
  expect(seen).toEqual([START]);
});
