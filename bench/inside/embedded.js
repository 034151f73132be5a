// An application with the scheduler and its tasks in one process. It listens only so that the harness can put jobs.
import { startScheduler } from "carillon";
import * as tasks from "./tasks.js";

const [store, listen, concurrency] = process.argv.slice(2);
const scheduler = await startScheduler({ store, listen, concurrency: Number(concurrency), tasks });
console.log(`listening on ${scheduler.url}`);
