import { expect, it, onTestFinished, vi } from "vitest";
import { task } from "../../src/index.js";
import { runTask, startTestScheduler } from "../../src/testing/index.js";

it("moves, retries and stops under vitest's fake timers, and leaves none of them set", async () => {
  vi.useFakeTimers({ now: new Date("2027-03-01T00:00:00Z") });
  onTestFinished(() => void vi.useRealTimers());
  const started: string[] = [];
  const flaky = task("flaky", { cron: "0 9 * * *", retry: { maxAttempts: 2 } }, ({ attempt }) => {
    started.push(s.now().toISOString().slice(0, 13));
    if (attempt === 1) throw new Error("not yet");
  });
  const s = await startTestScheduler({ tasks: [flaky, task("stuck", () => new Promise(() => {}))] });
  await s.advance("2d");
  expect(started).toEqual(["2027-03-01T09", "2027-03-01T09", "2027-03-02T09", "2027-03-02T09"]);
  await s.runs.schedule("stuck");
  await s.settle({ waitForTasks: false });
  expect(vi.getTimerCount()).toBe(0);
  await s.stop();
  expect(await runTask(flaky, { attempt: 2 })).toMatchObject({ outcome: "succeeded" });
});

it("says why it waits for a task that waits for a fake timer, and goes on when the test moves that", async () => {
  vi.useFakeTimers();
  const warned = new Promise((resolve) => vi.spyOn(console, "warn").mockImplementation(resolve));
  onTestFinished(() => void vi.useRealTimers().restoreAllMocks());
  const s = await startTestScheduler({ tasks: [task("slow", () => new Promise((done) => setTimeout(done, 100)))] });
  const { id } = await s.runs.schedule("slow");
  const settled = s.settle();
  expect(await warned).toContain("it does not move your fake timers");
  vi.advanceTimersByTime(100);
  await settled;
  expect(await s.runs.get(id)).toMatchObject({ state: "succeeded" });
  await s.stop();
});
