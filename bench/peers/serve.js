// The Node peers' side of the exchange with harness/peers.ts.
import { answer } from "../inside/answer.js";

export const HOUR = 3_600_000;
/** `Keys` in harness/contender.ts, or null unless the work has limits. */
export const KEYS = JSON.parse(process.env.BENCH_KEYS);

/** Each schedule's number and first instant, as `Load` in harness/fires.ts defines them. */
function schedulesOf(first, count, start, seconds) {
  return Array.from({ length: count }, (_, i) => ({
    schedule: first + i,
    due: start + (seconds ? Math.floor((i * 1000) / count) : 0),
  }));
}

export function* batches(items, size) {
  for (let i = 0; i < items.length; i += size) yield items.slice(i, i + size);
}

/** Makes a queue's `add` from a function that inserts jobs: one for every fire, in order of time. */
export function everyFire(insert) {
  return async (schedules, seconds) => {
    for (let second = 0; second < (seconds || 1); second++) {
      const fires = schedules.map(({ schedule, due }) => ({ schedule, due: due + 1000 * second }));
      for (const batch of batches(fires, 5000)) await insert(batch);
    }
  };
}

export function serve({ add, isSettled, runParent, ...more }) {
  return answer({
    add: (first, count, start, seconds) => add(schedulesOf(first, count, start, seconds), seconds),
    settled: isSettled,
    parent: runParent,
    ...more,
  });
}
