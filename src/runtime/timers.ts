/**
 * Node's own timers. An application's tests may replace the global ones with fakes that stand still, and a scheduler's
 * housekeeping must go on all the same.
 */
import timers from "node:timers";

export { performance } from "node:perf_hooks";

export const { clearImmediate, clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } = timers;

export const nextTick: (callback: () => void) => void = process.nextTick.bind(process);
