import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

/** The clock of inside/probe.js. */
export const now = (): number => performance.timeOrigin + performance.now();

export const sleepUntil = (time: number): Promise<void> => sleep(Math.max(0, time - now()));

export async function until(what: string, test: () => unknown, { every = 20, patience = 300_000 } = {}): Promise<void> {
  const deadline = now() + patience;
  while (!(await test())) {
    if (now() > deadline) throw new Error(`Waited ${patience / 1000} s in vain for ${what}`);
    await sleep(every);
  }
}

/** Milliseconds. */
export async function timed(work: () => unknown): Promise<number> {
  const start = now();
  await work();
  return now() - start;
}
