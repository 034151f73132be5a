// A process for tests to kill, freeze or block. Its options are its argument, as JSON. With a `store` it is a node with tasks.
import { readSync, writeSync } from "node:fs";
import { startExecutor, startScheduler, task } from "../../dist/index.js";

const noteStart = ({ runId, attempt }) => console.log(`started ${runId} ${attempt}`);

const hang = task("hang", (run) => {
  noteStart(run);
  return run.attempt === 1 ? new Promise(() => {}) : "recovered";
});

/** Blocks the event loop until a byte arrives on standard input. */
const block = task("block", (run) => {
  noteStart(run);
  readSync(0, Buffer.alloc(1));
  return "unblocked";
});

/** Ends at once, but its run number `data.at` in this process kills the process or blocks it. */
let count = 0;
const quick = task("quick", ({ runId, data }) => {
  if (++count !== data.at) return;
  writeSync(1, `stopped in ${runId}\n`);
  if (data.by === "blocking") readSync(0, Buffer.alloc(1));
  else process.kill(process.pid, "SIGKILL");
});

const options = { ...JSON.parse(process.argv[2]), tasks: [hang, block, quick] };
const { url } = await (options.store ? startScheduler(options) : startExecutor(options));
if (url) console.log(`serves ${url}`);
console.log("ready");
