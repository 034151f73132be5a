import { DAY } from "./civil.js";
import { edgesUpTo } from "./spans.js";

/** The instants [start, end) from one change of a zone's clocks to the next. Either end may be infinite. */
export interface Period {
  readonly start: number;
  readonly end: number;
  readonly offset: number;
  readonly offsetBefore: number;
}

/** `offsets[i]` holds until the instant `changes[i]`, so there is one more offset than there are changes. */
export interface OffsetTable {
  readonly changes: readonly number[];
  readonly offsets: readonly number[];
}

/** The tables go to the year 2499. A zone that still changes its clocks in that year does so for ever. */
const LAST_TABLE_YEAR = Date.UTC(2499, 0);
/** After 400 years the calendar repeats, weekdays included, and so does any yearly rule. */
const CYCLE = 146_097 * DAY;

export class Zone {
  /** By their place in the table, as they are needed. */
  private readonly periods: (Period | undefined)[];
  private readonly repeats: boolean;
  private recent: Period;

  constructor(private readonly table: OffsetTable) {
    this.periods = table.offsets.map(() => undefined);
    this.repeats = (table.changes.at(-1) ?? 0) >= LAST_TABLE_YEAR;
    this.recent = this.listedPeriodAt(0);
  }

  static fixed(offset: number): Zone {
    return new Zone({ changes: [], offsets: [offset] });
  }

  periodAt(instant: number): Period {
    const { recent } = this;
    if (instant >= recent.start && instant < recent.end) return recent;
    if (!this.repeats || instant < LAST_TABLE_YEAR) return (this.recent = this.listedPeriodAt(instant));
    const shift = (Math.floor((instant - LAST_TABLE_YEAR) / CYCLE) + 1) * CYCLE;
    const { start, end, offset, offsetBefore } = this.listedPeriodAt(instant - shift);
    return (this.recent = { start: start + shift, end: end + shift, offset, offsetBefore });
  }

  wallAt(instant: number): number {
    return instant + this.periodAt(instant).offset;
  }

  /** A time that the clocks skip resolves to the end of the gap; one that they repeat, to its first occurrence. */
  resolve(wall: number): number {
    let period = this.periodAt(wall - DAY);
    while (wall - period.offset >= period.end) period = this.periodAt(period.end);
    return Math.max(wall - period.offset, period.start);
  }

  private listedPeriodAt(instant: number): Period {
    const { changes, offsets } = this.table;
    const i = edgesUpTo(changes, instant);
    let period = this.periods[i];
    if (!period) {
      const offset = offsets[i]!;
      period = {
        start: changes[i - 1] ?? -Infinity,
        end: changes[i] ?? Infinity,
        offset,
        offsetBefore: offsets[i - 1] ?? offset,
      };
      this.periods[i] = period;
    }
    return period;
  }
}
