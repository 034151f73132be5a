import { performance } from "../../runtime/timers.js";

const FIELDS = 3;
const NO_FENCE = -1;

const { timeOrigin } = performance;

/** The same on every thread. */
const processTime = (): number => timeOrigin + performance.now();

/**
 * What the thread that runs tasks is doing, in memory that the watchdog's thread can read while it is blocked. The first
 * number counts its ticks. The shard, fence and start time of each running attempt follow.
 */
export class Activity {
  private readonly numbers: Float64Array;
  private readonly freed: number[] = [];
  private unused = 1;

  constructor(readonly memory: SharedArrayBuffer) {
    this.numbers = new Float64Array(memory);
  }

  static forConcurrency(concurrency: number): Activity {
    return new Activity(new SharedArrayBuffer((1 + FIELDS * concurrency) * Float64Array.BYTES_PER_ELEMENT));
  }

  tick(): void {
    this.numbers[0]!++;
  }

  /** Call before the task's first line, with the present `performance.now()`. Returns the place to give to `ended`. */
  started(shard: number, fence: number, now: number): number {
    const at = this.freed.pop() ?? (this.unused += FIELDS) - FIELDS;
    this.numbers[at] = shard;
    this.numbers[at + 2] = timeOrigin + now;
    this.numbers[at + 1] = fence;
    return at;
  }

  ended(at: number): void {
    this.numbers[at + 1] = NO_FENCE;
    this.freed.push(at);
  }

  /** The shard, fence and `ranFor` of each running attempt, one after the other. */
  running(): number[] {
    const { numbers } = this;
    const found: number[] = [];
    for (let at = 1; at < numbers.length && numbers[at + 2] !== 0; at += FIELDS) {
      const fence = numbers[at + 1]!;
      const entry = [numbers[at]!, fence, Math.max(0, Math.floor(processTime() - numbers[at + 2]!))];
      // The other thread may have woken, and reused the place meanwhile.
      if (fence !== NO_FENCE && numbers[at + 1] === fence) found.push(...entry);
    }
    return found;
  }
}
