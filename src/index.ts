export { nextFireTimes, type NextFireTimesOptions } from "./model/next-fire-times.js";
export { type AppContext, type Middleware, PermanentError, type TaskLog, type TaskRun } from "./executor/run.js";
export { type RunningExecutor, startExecutor } from "./executor/start.js";
export type { StartExecutorOptions } from "./executor/start-options.js";
export { isTask, task, type Task, type TaskHandler, type TaskInput, type TaskOptions } from "./executor/task.js";
export { httpTask, type HttpTaskOptions } from "./executor/http-task.js";
export { shellTask, type ShellTaskOptions } from "./executor/shell-task.js";
