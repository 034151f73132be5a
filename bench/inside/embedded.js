// An application with the scheduler and its tasks in one process. It listens only so that the harness can put jobs.
import { startScheduler } from "carillon";
import { probe } from "./tasks.js";

const [store, listen, concurrency] = process.argv.slice(2);
const scheduler = await startScheduler({ store, listen, concurrency: Number(concurrency), tasks: [probe] });
console.log(`listening on ${scheduler.url}`);
