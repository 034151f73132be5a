/** When to read the change rows next. All times are monotonic. */
import type { Visible } from "../../store/notifications.js";

/** A node that is alone hears of its own writes at once, so it polls often only while another process may be writing. */
export const POLL_OFTEN = 50;
const POLL_SELDOM = 1000;
/** How long it goes on polling often after a write whose commit it cannot see: a caller's, or another process's. */
const POLL_OFTEN_FOR = 60_000;
/** However many other processes write, or transactions are open, they cause no more polls than this allows. */
const SHORTEST_GAP = 2;

export class PollTimer {
  /** 0 if rows are known to be waiting. */
  nextAt = 0;
  private lastAt = -Infinity;
  private oftenUntil = -Infinity;
  /** When a caller's transaction last wrote. */
  private commitAwaitedFrom = -Infinity;

  pollNow(): void {
    this.nextAt = 0;
  }

  /** For a write of another process, or one that has yet to commit. */
  pollSoon(visible: Visible, now: number): void {
    this.nextAt = Math.min(this.nextAt, this.lastAt + SHORTEST_GAP);
    if (visible === "now") return;
    this.commitAwaitedFrom = now;
    this.pollOften(now);
  }

  pollOften(now: number): void {
    this.oftenUntil = now + POLL_OFTEN_FOR;
    this.nextAt = Math.min(this.nextAt, now + POLL_OFTEN);
  }

  /** If a poll is due, takes it as made. Most transactions commit at once, so the gaps after a write in one start short. */
  takeIfDue(now: number, isAlone: boolean): boolean {
    if (now < this.nextAt) return false;
    const usual = isAlone && now > this.oftenUntil ? POLL_SELDOM : POLL_OFTEN;
    this.lastAt = now;
    this.nextAt = now + Math.min(usual, Math.max(SHORTEST_GAP, (now - this.commitAwaitedFrom) / 2));
    return true;
  }
}
