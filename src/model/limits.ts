/** Input past these is refused; output past them is cut and marked. docs/reference/limits.md lists them for users. */
export const LIMITS = {
  /** Characters in the name of a job, group, trigger, calendar, task or pool, and in an idempotency key. */
  name: 200,
  description: 2000,
  /** Characters in a host's name. With what follows it in an executor's id, it fills that id's 64. */
  host: 51,
  hostsPerJob: 1000,
  /** On one executor, or asked for by one job. */
  labels: 100,
  /** Bytes of JSON in one `data`, or in a job's saved state. */
  data: 256 * 1024,
  /** Bytes of JSON in a job's whole definition. */
  definition: 1024 * 1024,
  depth: 32,
  triggersPerJob: 1000,
  /** In one list of a calendar. */
  calendarDates: 20_000,
  /** Entries in one `limits`, and the highest `concurrency` or `rate` in one. */
  limitsPerRun: 10,
  limitAmount: 1_000_000_000,
  /** Jobs or runs in one call. */
  bulk: 250_000,
  page: 1000,
  /** Bytes in the body of a request that changes something, and of one that only reads. */
  body: 128 * 1024 * 1024,
  readBody: 4 * 1024 * 1024,
  /** Levels and values of JSON in a request's body. */
  bodyDepth: 64,
  bodyValues: 10_000_000,
  groupsPerToken: 1000,
  poolsPerToken: 1000,
  /** Instants in the range of one backfill. */
  backfill: 1_000_000,
  /** Days in one forecast. */
  forecastDays: 14,
  /** Times from one call of `nextFireTimes`. */
  fireTimes: 100_000,
  /** Steps in one run. Bytes of JSON in the value of one, and in the values of all. */
  steps: 1000,
  stepValue: 1024 * 1024,
  stepValues: 16 * 1024 * 1024,
  /** Runs that one step makes, and how many of them an executor sends at once. Bytes of JSON in all their results. */
  children: 250_000,
  runsPerQuestion: 1000,
  childResults: 64 * 1024 * 1024,
  /** Bytes of JSON in a task's result. */
  result: 64 * 1024,
  /** Characters in an error's message, and again in its stack. */
  error: 4096,
  /** Lines, and bytes of their text as JSON, in the log of one attempt, unless `retention` says otherwise. */
  logLines: 10_000,
  logText: 1024 * 1024,
  /** A run keeps the details of this many attempts, and the logs of fewer: the latest ones. */
  attemptsKept: 25,
  attemptLogsKept: 5,
  /** Of an attempt that is put off again and again, the logs of this many calls of its task are kept: the latest ones. */
  callLogsKept: 100,
} as const;
