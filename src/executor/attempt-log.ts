import type { LogLevel, LogLine } from "../link/messages.js";
import { LIMITS } from "../model/limits.js";
import { cut } from "../runtime/cut.js";

export const LONGEST_LINE = LIMITS.logText / 8;
/** Kept free for the line that marks the gap. */
const MARK_TEXT = 64;

/** The log of one attempt. Past the limits it keeps the start and the end, and says how much is missing between. */
export class AttemptLog {
  private readonly head: LogLine[] = [];
  private readonly tail: LogLine[] = [];
  private characters = 0;
  private dropped = 0;

  add(after: number, level: LogLevel, text: string): void {
    const { head, tail } = this;
    const line: LogLine = [after, level, cut(text, LONGEST_LINE)];
    this.characters += line[2].length;
    const early = tail.length === 0 && head.length < LIMITS.logLines / 2 && this.characters <= LIMITS.logText / 2;
    (early ? head : tail).push(line);
    while (this.overflows()) {
      this.characters -= tail.shift()![2].length;
      this.dropped++;
    }
  }

  lines(): LogLine[] {
    const { head, tail, dropped } = this;
    if (dropped === 0) return [...head, ...tail];
    return [...head, [tail[0]![0], "warn", `[cut: ${dropped} lines are left out here]`], ...tail];
  }

  private overflows(): boolean {
    const marks = this.dropped > 0 ? 1 : 0;
    return (
      this.head.length + this.tail.length + marks > LIMITS.logLines ||
      this.characters + marks * MARK_TEXT > LIMITS.logText
    );
  }
}
