export { CronExpression } from "./cron-expression.js";
export { Cron, type CronOptions, Interval, Task, type TaskMethodOptions } from "./decorators.js";
export { CarillonClient, CarillonModule, type CarillonModuleAsyncOptions } from "./module.js";
export type { CarillonModuleOptions } from "./lifecycle.js";
