// An executor for tests to kill, freeze or block. Its options are its argument, as JSON.
import { readSync } from "node:fs";
import { startExecutor, task } from "../../dist/index.js";

const hang = task("hang", ({ runId, attempt }) => {
  console.log(`started ${runId} ${attempt}`);
  return attempt === 1 ? new Promise(() => {}) : "recovered";
});

/** Blocks the event loop until a byte arrives on standard input. */
const block = task("block", ({ runId, attempt }) => {
  console.log(`started ${runId} ${attempt}`);
  readSync(0, Buffer.alloc(1));
  return "unblocked";
});

await startExecutor({ ...JSON.parse(process.argv[2]), tasks: [hang, block] });
console.log("ready");
