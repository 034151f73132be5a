import { clearTimeout, performance, setTimeout } from "./timers.js";

/** The time that schedules, timeouts and backoff run on. Housekeeping (polls, heartbeats) uses real timers. */
export interface Clock {
  /** Whole milliseconds since 1970. */
  now(): number;
  /** Calls back once, however long the delay and never early. Returns a function that cancels it. */
  after(milliseconds: number, callback: () => void): () => void;
}

const LONGEST_TIMER = 2 ** 31 - 1;

/** Monotonic time plus an offset, which a scheduler keeps in step with its database. The host's clock may step. */
export class SystemClock implements Clock {
  private offset = performance.timeOrigin;

  constructor() {
    const before = performance.now();
    this.observe(Date.now(), before, performance.now());
  }

  now(): number {
    return Math.floor(performance.now() + this.offset);
  }

  /**
   * Takes a reading of the reference clock, made between the monotonic moments `sent` and `received`. The offset
   * moves only as far as the reading proves it wrong, so a slow round trip does not jolt it.
   */
  observe(reading: number, sent: number, received: number): void {
    this.offset = Math.min(Math.max(this.offset, reading - received), reading + 1 - sent);
  }

  after(milliseconds: number, callback: () => void): () => void {
    const deadline = performance.now() + milliseconds;
    const check = (): void => {
      const left = deadline - performance.now();
      if (left <= 0) callback();
      else timer = setTimeout(check, Math.min(left, LONGEST_TIMER));
    };
    let timer = setTimeout(check, Math.min(milliseconds, LONGEST_TIMER));
    return () => clearTimeout(timer);
  }
}
