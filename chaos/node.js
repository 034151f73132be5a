// An application with a scheduler and tasks in its own process. Its arguments are the build, and the options as JSON.
import { pathToFileURL } from "node:url";
import pino from "pino";
import { tasks } from "./tasks.js";

const [dist, options] = process.argv.slice(2);
const { startScheduler } = await import(pathToFileURL(`${dist}/index.js`).href);
const logger = pino({ timestamp: pino.stdTimeFunctions.isoTime }, pino.destination({ dest: 2, sync: true }));
const starting = startScheduler({ ...JSON.parse(options), tasks, logger });
process.on("SIGTERM", () => void starting.then((scheduler) => scheduler.stop()).then(() => process.exit(0)));
await starting;
