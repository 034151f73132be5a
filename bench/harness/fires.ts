import { closeSync, openSync, readSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../tests/support/process.js";

/**
 * Schedules numbered from `first`. In a burst all are due at `start`, and then hourly. With `seconds`, each fires
 * once a second that many times, and they are spread evenly over the second.
 */
export interface Load {
  first: number;
  count: number;
  start: number;
  seconds?: number;
}

export const firesIn = (load: Load): number => load.count * (load.seconds ?? 1);

export const firstDue = ({ start, count, seconds }: Load, index: number): number =>
  start + (seconds ? Math.floor((index * 1000) / count) : 0);

const RECORD_BYTES = 3 * Float64Array.BYTES_PER_ELEMENT;

/** The file in which a contender's handlers note their starts. */
export class FireLog {
  readonly path = join(tempDir(), "fires");
  private offset = 0;

  constructor() {
    writeFileSync(this.path, "");
  }

  get unread(): number {
    return Math.floor((statSync(this.path).size - this.offset) / RECORD_BYTES);
  }

  read(visit: (startedAt: number, schedule: number, due: number) => void): void {
    const records = new Float64Array(3 * this.unread);
    const file = openSync(this.path, "r");
    this.offset += readSync(file, records, 0, records.byteLength, this.offset);
    closeSync(file);
    for (let i = 0; i < records.length; i += 3) visit(records[i]!, records[i + 1]!, records[i + 2]!);
  }
}

export const LATE = 100;

/** Checks a load's fires off as they are read, and throws at one that is repeated or was never scheduled. */
export class Tally {
  /** In the order of starting. */
  private readonly lateness: Float64Array;
  private readonly seen: Uint8Array;
  fired = 0;
  late = 0;

  constructor(
    readonly load: Load,
    private readonly log: FireLog,
  ) {
    this.lateness = new Float64Array(firesIn(load));
    this.seen = new Uint8Array(firesIn(load));
  }

  get missing(): number {
    return this.seen.length - this.fired;
  }

  update(): void {
    const { first, count, seconds } = this.load;
    this.log.read((startedAt, schedule, due) => {
      const index = schedule - first;
      const ordinal = (due - firstDue(this.load, index)) / 1000;
      // BullMQ, when it falls behind, drops instants and adds as many at the end. The dropped ones count as missing.
      if (seconds && ordinal >= seconds) return;
      const slot = ordinal * count + index;
      if (index < 0 || index >= count || !Number.isInteger(ordinal) || this.seen[slot] !== 0) {
        const fault = this.seen[slot] === 1 ? "twice" : "though it was not due";
        throw new Error(`Schedule ${schedule} fired for ${new Date(due).toISOString()} ${fault}`);
      }
      this.seen[slot] = 1;
      this.lateness[this.fired++] = startedAt - due;
      if (startedAt - due >= LATE) this.late++;
    });
  }

  /** Milliseconds, over the fires from the `from`th on. */
  percentiles(from = 0): { min: number; p50: number; p99: number; max: number } {
    const sorted = this.lateness.slice(from, this.fired).sort();
    const at = (share: number): number => sorted[Math.max(0, Math.ceil(share * sorted.length) - 1)] ?? NaN;
    return { min: at(0), p50: at(0.5), p99: at(0.99), max: at(1) };
  }
}
