// The whole of every Node contender's handler. peers/QuartzPeer.java has the same in Java, and harness/fires.ts reads it.
import { openSync, writeSync } from "node:fs";

const file = openSync(process.env.BENCH_FIRES, "a");
const buffer = new Float64Array(3 * 8192);
const origin = performance.timeOrigin;
let used = 0;

function flush() {
  if (used > 0) writeSync(file, buffer, 0, used * buffer.BYTES_PER_ELEMENT);
  used = 0;
}

setInterval(flush, 50).unref();

/** Notes that a schedule's handler has started for the instant `due`. */
export function note(schedule, due) {
  buffer[used++] = origin + performance.now();
  buffer[used++] = schedule;
  buffer[used++] = due;
  if (used === buffer.length) flush();
}
