// scheduler.js
import { getScheduler } from "./carillon.js";

const scheduler = await getScheduler();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => scheduler.stop().finally(() => process.exit()));
