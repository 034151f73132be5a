import { expect, it } from "vitest";
import { LIMITS, PostponeError, task } from "../../src/index.js";
import { runTask } from "../../src/testing/index.js";
import { describeEachStore } from "../support/stores.js";
import { at, secondsOf, startKit, storyOf } from "./kit.js";

describeEachStore("putting a run off", (store) => {
  it("spends no attempt, outlasts a restart, and keeps each call's log", async () => {
    const calls: string[] = [];
    const busy = task("busy", ({ attempt, log }) => {
      calls.push(`${secondsOf(s.now())} ${attempt}`);
      log(`call ${calls.length}`);
      if (calls.length === 3) throw new Error("broken");
      if (calls.length < 5) throw new PostponeError("10m", "429");
    });
    let { s, url } = await startKit(store, { tasks: [busy] });
    const { id } = await s.runs.schedule(busy, { retry: { maxAttempts: 2, backoff: "0s" } });
    await s.settle();
    expect(await s.runs.get(id)).toMatchObject({
      state: "pending",
      attempt: 1,
      startedAt: at(0).toISOString(),
      notBefore: at(600).toISOString(),
      postponed: { times: 1, reason: "429" },
    });
    if (!url.startsWith("memory")) {
      await s.stop();
      ({ s, url } = await startKit(url, { tasks: [busy] }));
    }
    await s.advance("1h");
    expect(calls).toEqual(["0 1", "600 1", "1200 1", "1200 2", "1800 2"]);
    const { attempts } = (await s.runs.get(id))!;
    expect(attempts.map((each) => [each.state, secondsOf(each.startedAt), each.postponed])).toEqual([
      ["failed", 0, 2],
      ["succeeded", 1200, 1],
    ]);
    const lines = (await s.runs.logs(id)).map((line) => `${secondsOf(line.at)} ${line.attempt} ${line.message}`);
    expect(lines).toEqual(calls.map((call, i) => `${call} call ${i + 1}`));
  });

  it("holds the job's place, and ends when it is cancelled", async () => {
    const never = task("never", () => Promise.reject(new PostponeError("1h")));
    const { s } = await startKit(store, { tasks: [never] });
    await s.jobs.put({ name: "never", overlap: "skip", triggers: [{ at: at(1) }, { at: at(2) }] });
    await s.advance("5s");
    expect(await storyOf(s, "never")).toEqual(["1 pending", "2 skipped"]);
    await s.runs.cancel((await s.runs.list({ state: "pending" })).items[0]!);
    await s.advance("2h");
    expect(await storyOf(s, "never")).toEqual(["1 cancelled", "2 skipped"]);
  });
});

it("keeps the logs of the latest calls only", async () => {
  let calls = 0;
  const poll = task("poll", ({ log }) => {
    log(++calls);
    if (calls < LIMITS.callLogsKept + 3) throw new PostponeError("0s");
  });
  const { s } = await startKit("memory:", { tasks: [poll] });
  const { id } = await s.runs.schedule(poll);
  await s.settle();
  const lines = await s.runs.logs(id);
  expect([lines.length, lines[0]!.message]).toEqual([LIMITS.callLogsKept, "4"]);
});

it("takes a duration or a time, and fails the attempt for anything else", async () => {
  const until = (when: string | Date) => runTask(task("later", () => Promise.reject(new PostponeError(when))));
  expect(await until("90s")).toMatchObject({ outcome: "postponed", delay: 90_000 });
  expect(await until(new Date(0))).toMatchObject({ outcome: "postponed", delay: 0 });
  expect((await until("120")).error?.message).toContain("is not a duration");
  expect((await until(120 as never)).error?.message).toContain('give it a unit, such as "120s" or "120ms"');
  expect((await until(new Date(NaN))).error?.message).toContain("invalid Date");
});
