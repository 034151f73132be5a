import { setTimeout } from "../runtime/timers.js";
import type { Work } from "./dispatch-table.js";

/** Time for the node to store what went before: that the last trial was passed, and that the others were returned. */
const START_DELAY = 250;

/**
 * A run that has been lost twice comes with a `trial`, since it may be what kills its executors. Only one is on trial
 * here at a time, so that a death during it can be held against that run alone.
 */
export class Trial {
  private work: Work | undefined;

  /** The dispatch whose trial is about to start. */
  get waiting(): Work[] {
    return this.work?.queued ? [this.work] : [];
  }

  /** Returns false if another is on trial. */
  begin(work: Work, start: () => void): boolean {
    if (this.work?.dispatch) return false;
    this.work = work;
    setTimeout(start, START_DELAY).unref();
    return true;
  }

  /** Ends the trial if its attempt has run for long enough, and then returns it, since its node must be told. */
  takePassed(now: number): Work[] {
    const { work } = this;
    if (!work?.attempt || now - work.attempt.startedAt < work.dispatch!.trial!) return [];
    this.work = undefined;
    return [work];
  }
}
