export { runTask, type RunTaskOptions, type TaskOutcome } from "./run-task.js";
export {
  type SettleOptions,
  startTestScheduler,
  type TestScheduler,
  type TestSchedulerOptions,
} from "./test-scheduler.js";
