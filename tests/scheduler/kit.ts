import { onTestFinished } from "vitest";
import { type Api, type JobRef, type Run, task } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { startTestScheduler, type TestSchedulerOptions } from "../../src/testing/index.js";
import type { TestStore } from "../support/stores.js";

export const START = "2027-03-01T00:00:00.000Z";

/** Seconds since START, which keeps expectations short. */
export const secondsOf = (time: string | Date | null) =>
  time === null ? null : (+new Date(time) - +new Date(START)) / 1000;
export const at = (seconds: number) => new Date(+new Date(START) + seconds * 1000);

export interface Call {
  job: string | undefined;
  at: number;
  scheduled: number;
  attempt: number;
  missed: number;
  data: any;
}

/**
 * A scheduler on a manual clock with one task, `work`, which its data steers: `takes` a duration, `stubborn` ignores
 * its signal, and `fails` that many attempts.
 */
export async function startKit(store: TestStore | string, options: TestSchedulerOptions = {}) {
  const url = typeof store === "string" ? store : await store.freshUrl();
  const calls: Call[] = [];
  const work = task<any>("work", async ({ job, scheduledAt, attempt, missed, data, signal }) => {
    calls.push({ job: job?.name, at: secondsOf(s.now())!, scheduled: secondsOf(scheduledAt)!, attempt, missed, data });
    if (data.takes) await s.sleep(data.takes, data.stubborn ? undefined : signal);
    if (attempt <= data.fails) throw new Error(`attempt ${attempt} failed`);
    return data.returns;
  });
  const s = await startTestScheduler({
    store: url,
    now: START,
    logger: createLogger({ level: process.env.CARILLON_TEST_LOG ? "debug" : "silent" }),
    ...options,
    tasks: [work, ...((options.tasks as never[]) ?? [])],
  });
  onTestFinished(() => s.stop());
  return { s, calls, url, starts: () => calls.map((call) => call.at) };
}

/** All of a job's runs, oldest first. */
export async function historyOf(api: Api, job?: JobRef): Promise<Run[]> {
  const all: Run[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.runs.list({ job, cursor, limit: 1000 });
    all.push(...page.items);
    cursor = page.cursor ?? undefined;
  } while (cursor);
  return all.reverse();
}

/** Each run as `second state`, with `+n` for the other instants that it stands for, and their cause. */
export async function storyOf(api: Api, job: JobRef): Promise<string[]> {
  return (await historyOf(api, job)).map(
    (run) => `${secondsOf(run.scheduledAt)} ${run.state}${run.cause ? ` +${run.missed} ${run.cause}` : ""}`,
  );
}
