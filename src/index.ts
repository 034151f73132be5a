export { nextFireTimes, type NextFireTimesOptions } from "./model/next-fire-times.js";
export {
  type AppContext,
  type Middleware,
  PermanentError,
  PostponeError,
  type TaskLog,
  type TaskRun,
} from "./executor/run.js";
export { type RunningExecutor, startExecutor } from "./executor/start.js";
export { ChildError, type Step } from "./executor/steps/step.js";
export type { StartExecutorOptions } from "./executor/start-options.js";
export { isTask, task, type Task, type TaskHandler, type TaskInput, type TaskOptions } from "./executor/task.js";
export { httpTask, type HttpTaskOptions } from "./executor/http-task.js";
export { shellTask, type ShellTaskOptions } from "./executor/shell-task.js";
export { type Client, connect, type ConnectOptions } from "./http/client.js";
export type { SsoOptions } from "./http/sso/settings.js";
export type { DestinationInput } from "./alerts/destination.js";
export type { Alert, AlertKind } from "./model/alert.js";
export type { Calendar } from "./model/calendar.js";
export type { AuditRecord, ClusterEvent } from "./model/cluster-events.js";
export { CarillonError, type ErrorCode } from "./model/errors.js";
export type { SchedulerEvents } from "./model/events.js";
export type { JobInput } from "./model/job.js";
export type { JobsFile } from "./model/jobs-file.js";
export type { Json } from "./model/json.js";
export { LIMITS } from "./model/limits.js";
export type { FinishedRun, LogEntry, Run, RunId, RunState } from "./model/run.js";
export type { RunStep } from "./model/step.js";
export type { Limit } from "./model/run-limit.js";
export type { Transaction, TransactionAdapter } from "./model/transaction.js";
export type { TriggerInput } from "./model/trigger.js";
export type { Api } from "./operations/api.js";
export type { BackfillOptions } from "./operations/backfill/start.js";
export type { Backfill } from "./operations/backfill/view.js";
export type { StoreClient, StoreClientOptions } from "./operations/direct.js";
export type { Answer, Explanation } from "./operations/explain/answers.js";
export type { Forecast } from "./operations/forecast/view.js";
export type { JobRef } from "./operations/jobs/ref.js";
export type { Job } from "./operations/jobs/view.js";
export type { LimitView } from "./operations/limits/list.js";
export type { SignOnSession } from "./operations/security/sessions.js";
export type { Token } from "./operations/security/token-view.js";
export { quartzTask, type QuartzTaskOptions } from "./quartz/task.js";
export type { Logger } from "./runtime/logger.js";
export type { SchedulerOptions } from "./node/options.js";
export { type Scheduler, startScheduler } from "./node/start.js";
