import { cutMark } from "../link/log.js";
import type { LogLevel, LogLimits, LogLine, LogReport } from "../link/messages.js";
import { LIMITS } from "../model/limits.js";
import { cut } from "../runtime/cut.js";

export const LONGEST_LINE = 8192;
/** Kept free for the line that marks the gap. */
const MARK_BYTES = 64;

export interface LogPolicy extends LogLimits {
  /** The node appends lines, and says which it has stored. Otherwise every report has the whole log. */
  appends: boolean;
}

const WITHOUT_A_NODE: LogPolicy = { lines: LIMITS.logLines, bytes: LIMITS.logText, appends: false };

const bytesOf = ([, , text]: LogLine): number => Buffer.byteLength(JSON.stringify(text));

/**
 * The log of one attempt. Past the limits it keeps the start and the end, and says how much is missing between.
 *
 * Every report starts at the first line that no node has said is stored, so any report may be lost or repeated. An update
 * has lines only once the last ones are stored, so each is normally sent once, and a slow store gets no backlog of them.
 */
export class AttemptLog {
  private readonly head: LogLine[] = [];
  /** Those before `tailStart` are cut. They are removed in bulk, as removing one moves all the others. */
  private tail: LogLine[] = [];
  private tailStart = 0;
  private bytes = 0;
  /** Counts of lines from the log's start, cut ones included. */
  private written = 0;
  private sent = 0;
  private stored = 0;

  constructor(private readonly policy = WITHOUT_A_NODE) {}

  /** Whether the next update would have lines that no earlier one had. */
  get hasNews(): boolean {
    return this.stored >= this.sent && this.stored < this.written;
  }

  private get kept(): number {
    return this.head.length + this.tail.length - this.tailStart;
  }

  add(after: number, level: LogLevel, text: string): void {
    const { head, tail, policy } = this;
    const line: LogLine = [after, level, cut(text, LONGEST_LINE)];
    this.bytes += bytesOf(line);
    const early = head.length === this.written && head.length < policy.lines / 2 && this.bytes <= policy.bytes / 2;
    (early ? head : tail).push(line);
    this.written++;
    while (this.overflows() && this.tailStart < tail.length - 1) this.bytes -= bytesOf(tail[this.tailStart++]!);
    if (this.tailStart * 4 <= tail.length) return;
    this.tail = tail.slice(this.tailStart);
    this.tailStart = 0;
  }

  /** The whole log, with a line that marks the gap. */
  lines(): LogLine[] {
    const tail = this.tail.slice(this.tailStart);
    const missing = this.written - this.kept;
    return missing === 0 ? [...this.head, ...tail] : [...this.head, cutMark(tail[0]![0], missing), ...tail];
  }

  forUpdate(): LogReport | undefined {
    if (!this.policy.appends) return this.forResult();
    if (!this.hasNews) return undefined;
    this.sent = this.written;
    return this.forResult();
  }

  forResult(): LogReport | undefined {
    if (!this.policy.appends) return { log: this.lines() };
    const { head, stored, written } = this;
    if (stored === written) return undefined;
    const cutTo = head.length + written - this.kept;
    return {
      log: [...head.slice(stored), ...this.tail.slice(this.tailStart + Math.max(0, stored - cutTo))],
      logFrom: stored,
      logCut: cutTo > head.length ? [head.length, cutTo] : undefined,
    };
  }

  /** Takes in that a node has stored the log up to this line. */
  confirm(count: number): void {
    if (count > this.stored && count <= this.written) this.stored = count;
  }

  /** Stops waiting to hear of the lines that were last sent. */
  sendAgain(): void {
    this.sent = this.stored;
  }

  private overflows(): boolean {
    const marks = this.kept < this.written ? 1 : 0;
    return this.kept + marks > this.policy.lines || this.bytes + marks * MARK_BYTES > this.policy.bytes;
  }
}
