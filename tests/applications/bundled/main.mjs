/** A scheduler, an executor or a client, as its first argument says. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect, startExecutor, startScheduler, task } from "carillon";
import { isolatedIn } from "./isolated.mjs";

const [program, role, address] = process.argv.slice(1);

/** Blocks the event loop until the test makes a file. */
const block = task("block", ({ data }) => {
  console.log("Blocking.");
  while (!existsSync(data)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
});

const ROLES = {
  async scheduler() {
    const scheduler = await startScheduler({ store: address, listen: "0", tasks: [block] });
    console.log(`Listening on ${scheduler.url}.`);
  },
  async standby() {
    await startScheduler({ store: address, standby: true });
    console.log("Started.");
  },
  async executor() {
    const isolated = isolatedIn(join(dirname(program), "isolated.js"));
    await startExecutor({ name: "workers", scheduler: address, tasks: [block, isolated] });
    console.log("Started.");
  },
  async client() {
    const client = connect({ store: address });
    await client.jobs.put({ name: "daily", triggers: [{ cron: "0 9 * * *", timeZone: "Asia/Kolkata" }] });
    const { id } = await client.runs.schedule("isolated", { executor: "workers" });
    console.log(JSON.stringify(await client.runs.wait(id)));
  },
};

ROLES[role]().catch((error) => {
  console.log(error.message);
  process.exit(1);
});
