/**
 * What is asked of a scheduler and what is seen of it, in terms that the model and the real one share.
 * Times are milliseconds since the start of a scenario.
 */

export type Schedule =
  | { kind: "cron"; period: number }
  | { kind: "every"; period: number; startAt?: number; repeat?: number }
  | { kind: "at"; time: number }
  | { kind: "delay"; period: number }
  | { kind: "dependsOn"; jobs: string[]; on: "success" | "failure" | "any" };

export interface TriggerDefinition {
  name: string;
  schedule: Schedule;
  misfire: "once" | "skip" | "all";
  threshold: number;
  priority: number;
}

/** A limit on rate if it has `per`, and otherwise on concurrency. */
export interface Limit {
  name?: string;
  amount: number;
  per?: number;
  by?: "tenant";
}

/** How a run's task behaves, and the policies that apply to it. */
export interface Work {
  takes: number;
  /** This many of its first attempts throw. */
  fails: number;
  maxAttempts: number;
  timeout?: number;
  recover?: boolean;
  /** The `fails` of each child that it calls, and how long it then sleeps as a step. */
  children?: readonly number[];
  sleeps?: number;
  limits?: readonly Limit[];
  tenant?: string;
}

export interface JobDefinition {
  name: string;
  overlap: "wait" | "skip" | "replace" | "allow";
  work: Work;
  triggers: TriggerDefinition[];
  /** The model reads neither of these, which is how it says that they change nothing. */
  description?: string;
  spelling?: number;
}

export interface OneOff {
  /** Tells the run from all others. */
  label: string;
  task: string;
  group: string;
  key?: string;
  replaces?: boolean;
  in: number;
  priority: number;
  work: Work;
}

export type Scope = { job: string; trigger?: string } | { group: string } | "cluster";

/** A call of the API. A run is named by its line in history. */
export type Call =
  | { call: "put"; job: JobDefinition }
  | { call: "delete"; job: string }
  | { call: "pause" | "resume"; scope: Scope }
  | { call: "run"; job: string; label: string }
  | { call: "schedule"; oneOff: OneOff }
  | { call: "cancelByKey" | "getByKey"; group: string; key: string }
  | { call: "override"; name: string; kind: "concurrency" | "rate"; amount: number | undefined }
  | { call: "cancel" | "retry"; run: string }
  | { call: "backfill"; job: string; from: number; to: number; all: boolean; force: boolean }
  | { call: "cancelBackfill"; index: number };

/** Finished runs are deleted at these ages. */
export interface Retention {
  maxAge: number;
  failureMaxAge: number;
}

export type Origin = "trigger" | "manual" | "one-off" | "dependency" | "backfill";
export type Ending = "succeeded" | "failed" | "timed-out" | "lost" | "cancelled" | "skipped" | "misfired";

export interface RunFacts {
  job: string | undefined;
  /** The name of its trigger, or the label that it was given. */
  source: string;
  scheduledAt: number;
  missed: number;
  attempt: number;
}

export interface RecordFacts extends RunFacts {
  origin: Origin;
  state: "pending" | "running" | Ending;
  finishedAt: number | undefined;
}

/** What the real scheduler was seen to do during one operation. */
export interface Seen {
  /** Each call of a task and each `run:finished` event. The model takes them off as it accounts for them. */
  events: { at: number; line: string }[];
  /** The wait before a retry is partly random, so the model takes it from here, and checks its bounds. */
  retries: { run: string; at: number }[];
}

/** A run may be stored this long before it is due. The manual says about 4 ms, and a batch reaches a little further. */
export const STORED_EARLY = 6;
/** How long a task goes on after its signal aborts. */
export const STOPS_IN = 1300;
export const BACKOFF = 2000;
export const KEY_TTL = 20_000;
export const TASK_LIMITS: Record<string, Limit[]> = { "other-work": [{ amount: 1, by: "tenant" }] };

export const groupOf = (job: string) => (job < "c" ? "default" : "other");
export const isFailure = (state: string) => state === "failed" || state === "timed-out" || state === "lost";
export const seconds = (time: number) => `${time / 1000}s`;
export const resultOf = (run: Pick<RunFacts, "job" | "scheduledAt">) => `${run.job}@${seconds(run.scheduledAt)}`;

/** Equal for schedules that are the same. */
export function meaningOf(schedule: Schedule) {
  const entries = Object.entries("jobs" in schedule ? { ...schedule, jobs: schedule.jobs.toSorted() } : schedule);
  return entries
    .map((entry) => entry.join("="))
    .sort()
    .join(" ");
}

export function runLine({ job = "one-off", source, scheduledAt, missed, attempt }: RunFacts) {
  return `${job}/${source} for ${seconds(scheduledAt)}${missed ? ` and ${missed} before` : ""}, attempt ${attempt}`;
}

export function startLine(run: RunFacts, { takes, fails }: Work, upstream: unknown[]) {
  return `${runLine(run)}, takes ${seconds(takes)}, fails ${fails}, upstream ${JSON.stringify(upstream)}`;
}

/** Of the function in a task's `run` step. */
export const stepLine = (run: RunFacts) => `the step of ${runLine(run)}`;

export const childLabel = (parent: string, index: number) => `${parent}>${index}`;
/** The first takes longest, so that children end out of order. */
export const childWork = (fails: number, index: number): Work => ({
  takes: index === 0 ? 3000 : 1000,
  fails,
  maxAttempts: 2,
});

export function historyLine(run: RecordFacts) {
  return `${runLine(run)} (${run.origin}): ${run.state}${run.finishedAt === undefined ? "" : ` at ${seconds(run.finishedAt)}`}`;
}

export function isExpired({ state, finishedAt }: RecordFacts, retention: Retention, now: number) {
  return finishedAt !== undefined && finishedAt < now - retention[isFailure(state) ? "failureMaxAge" : "maxAge"];
}
