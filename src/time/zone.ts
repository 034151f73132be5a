import { DAY } from "./civil.js";

/** The instants [start, end), over which a zone's offset holds. Periods are also cut where the table's pages meet. */
export interface Period {
  readonly start: number;
  readonly end: number;
  readonly offset: number;
  /** When the clocks changed to this offset; -Infinity if that was too long before `start` to matter. */
  readonly changedAt: number;
  readonly offsetBefore: number;
}

/** About three days. No zone has changed its clocks and changed them back within so short a time. */
const PROBE = 2 ** 28;
/** About thirteen months. */
const PAGE = 128 * PROBE;

function steady(start: number, end: number, offset: number): Period {
  return { start, end, offset, changedAt: -Infinity, offsetBefore: offset };
}

/** A zone's offsets, as a table that is filled a page at a time so that look-ups never wait for `Intl`. */
export class Zone {
  private readonly pages = new Map<number, Period[]>();
  private recent: Period;

  /** `rule` is a fixed offset, or a slow way to learn the offset at an instant. */
  constructor(private readonly rule: number | ((instant: number) => number)) {
    this.recent = typeof rule === "number" ? steady(-Infinity, Infinity, rule) : steady(0, 0, 0);
  }

  periodAt(instant: number): Period {
    const { recent, rule } = this;
    if ((instant >= recent.start && instant < recent.end) || typeof rule === "number") return recent;
    const index = Math.floor(instant / PAGE);
    let page = this.pages.get(index);
    if (!page) this.pages.set(index, (page = readPage(rule, index * PAGE)));
    let i = 0;
    while (page[i]!.end <= instant) i++;
    return (this.recent = page[i]!);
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
}

function readPage(offsetAt: (instant: number) => number, pageStart: number): Period[] {
  const pageEnd = pageStart + PAGE;
  const periods: Period[] = [];
  // Starting early finds a change whose repeated hour reaches into this page.
  let known = pageStart - PROBE;
  let current = steady(pageStart, pageEnd, offsetAt(known));
  while (known < pageEnd - 1) {
    let probe = Math.min(known + PROBE, pageEnd - 1);
    if (offsetAt(probe) !== current.offset) {
      while (probe - known > 1) {
        const middle = Math.floor((known + probe) / 2);
        if (offsetAt(middle) === current.offset) known = middle;
        else probe = middle;
      }
      if (probe > pageStart) periods.push({ ...current, end: probe });
      const start = Math.max(probe, pageStart);
      current = { start, end: pageEnd, offset: offsetAt(probe), changedAt: probe, offsetBefore: current.offset };
    }
    known = probe;
  }
  return [...periods, current];
}
