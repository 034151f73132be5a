import type { Clock } from "../runtime/clock.js";

/** A clock that moves only when told to. */
export class ManualClock implements Clock {
  private readonly timers = new Set<{ at: number; callback: () => void }>();

  constructor(private time: number) {}

  now(): number {
    return this.time;
  }

  after(milliseconds: number, callback: () => void): () => void {
    const timer = { at: this.time + milliseconds, callback };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  nextTimerAt(): number {
    return [...this.timers].reduce((earliest, { at }) => Math.min(earliest, at), Infinity);
  }

  /** Sets the time, forward or back, and calls the timers that are then due, earliest first. */
  set(time: number): void {
    this.time = time;
    for (const timer of [...this.timers].filter(({ at }) => at <= time).sort((a, b) => a.at - b.at)) {
      if (this.timers.delete(timer)) timer.callback();
    }
  }
}
