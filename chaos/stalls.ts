import type { Span } from "./history.js";

const TICK = 100;
const SHORTEST_STALL = 250;

/** Notes the times in which this process, and so every link, stood still, as on a machine that is starved or paused. */
export function watchStalls(): { stalls: Span[]; stop(): void } {
  const stalls: Span[] = [];
  let from = Date.now();
  const timer = setInterval(() => {
    const until = Date.now();
    if (until - from > SHORTEST_STALL) stalls.push({ from, until });
    from = until;
  }, TICK);
  return { stalls, stop: () => clearInterval(timer) };
}
