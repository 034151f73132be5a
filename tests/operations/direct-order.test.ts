import { expect, it, onTestFinished, vi } from "vitest";
import { accessStore } from "../../src/operations/direct.js";
import { SystemClock } from "../../src/runtime/clock.js";
import { freshUrl } from "../support/stores.js";

it("lets a client's calls share one reading of the store's clock, so that none overtakes another", async () => {
  const access = accessStore({ store: await freshUrl("sqlite") });
  onTestFinished(() => access.close());
  const readings = vi.spyOn(SystemClock.prototype, "observe");
  onTestFinished(() => readings.mockRestore());
  const order: number[] = [];
  await Promise.all([0, 1, 2].map((i) => access.use(async () => order.push(i))));
  expect([order, readings.mock.calls.length]).toEqual([[0, 1, 2], 1]);
});
