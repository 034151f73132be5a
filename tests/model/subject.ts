/** The real scheduler, through the package's public API alone, with a note of what was asked of it and what it did. */
import { setTimeout as pause } from "node:timers/promises";
import { CarillonError, type Run, type Step, task, type TaskRun } from "carillon";
import { startTestScheduler, type TestScheduler, type TestSchedulerOptions } from "carillon/testing";
import { TASKS } from "./operations.js";
import { Mismatch } from "./reference/model.js";
import {
  type Call,
  childLabel,
  historyLine,
  isExpired,
  type RecordFacts,
  resultOf,
  type Retention,
  type RunFacts,
  runLine,
  type Scope,
  seconds,
  type Seen,
  startLine,
  stepLine,
  STOPS_IN,
  TASK_LIMITS,
  type Work,
} from "./reference/terms.js";
import { connect, type Connection } from "./stores.js";
import { keyOf, spellChild, spellJob, spellLimits, spellOneOff, textOf, timeOf } from "./spelling.js";

/** Real time. It only catches a hang. */
const RETENTION_DEADLINE = 60_000;

function factsOf(run: Run): RecordFacts {
  return {
    job: run.job ?? undefined,
    source: run.trigger ?? (run.data as { label: string }).label,
    scheduledAt: timeOf(run.scheduledAt),
    missed: run.missed,
    attempt: run.attempt,
    origin: run.origin,
    state: run.state,
    finishedAt: run.finishedAt === null ? undefined : timeOf(run.finishedAt),
  };
}

function pauseArguments(scope: Scope): [string, ...unknown[]] {
  if (scope === "cluster") return ["cluster"];
  if ("group" in scope) return ["groups", scope.group];
  return scope.trigger ? ["triggers", keyOf(scope.job), scope.trigger] : ["jobs", keyOf(scope.job)];
}

const show = (value: unknown) => JSON.stringify(value, (key, each) => (key === "transaction" ? "…" : each));

export class Subject {
  /** What has happened, for people. It is written out only after a failure. */
  readonly story: (() => string)[] = [];
  /** Errors that the scheduler has logged. */
  readonly errors: string[] = [];
  private seen: Seen = { events: [], retries: [] };
  private scheduler!: TestScheduler;
  private stopping = new AbortController();
  private connection: Connection | undefined;
  private runs: Run[] = [];
  private readonly ends = new Map<string, string>();
  private labels = new Map<string, string>();
  private readonly backfills: string[] = [];

  constructor(
    private readonly store: string,
    private readonly slots: number,
  ) {}

  async start(time: number) {
    this.stopping = new AbortController();
    const tasks = TASKS.map((name) =>
      task<any>(name, { limits: spellLimits(TASK_LIMITS[name]) }, (run) => this.work(run)),
    );
    await this.open(time, { tasks, concurrency: this.slots });
    this.scheduler.on("run:finished", (run) => this.noteEnd(run));
    this.scheduler.on("run:retrying", (run) => {
      this.seen.retries.push({ run: runLine(factsOf(run)), at: timeOf(run.notBefore!) });
    });
  }

  async close() {
    await this.connection?.close();
    await this.stop();
  }

  private async stop() {
    const stopped = this.scheduler.stop();
    this.stopping.abort();
    await stopped;
  }

  /** Retention works in the background, so it is given a scheduler of its own, which fires nothing, until it is done. */
  async restartAt(time: number, retention: Retention | undefined) {
    this.tell(
      () => `restart at ${seconds(time)}${retention ? `, after retention of ${JSON.stringify(retention)}` : ""}`,
    );
    await this.stop();
    if (retention) {
      await this.open(time, { retention, standby: true });
      const deadline = performance.now() + RETENTION_DEADLINE;
      while ((await this.list()).some((run) => isExpired(factsOf(run), retention, time))) {
        if (performance.now() > deadline) throw new Mismatch("Retention has not deleted the runs that are too old.");
        await pause(5);
      }
      await this.stop();
    }
    await this.start(time);
    await this.settle();
    // A scheduler may end runs while it starts, before anyone can listen.
    for (const run of await this.list())
      if (run.finishedAt === textOf(time) && this.ends.get(run.id) !== historyLine(factsOf(run))) this.noteEnd(run);
  }

  async move(method: "advanceTo" | "jumpTo", time: number) {
    this.tell(() => `${method} ${seconds(time)}`);
    await this.scheduler[method](textOf(time));
  }

  settle() {
    return this.scheduler.settle();
  }

  /** What has been seen since the last time that it was asked for. */
  takeSeen(): Seen {
    const { seen } = this;
    this.seen = { events: [], retries: [] };
    return seen;
  }

  async history(): Promise<string[]> {
    this.runs = await this.list();
    return this.runs.map((run) => historyLine(factsOf(run)));
  }

  /** Makes the call, and gives its answer in the model's words. */
  async call(call: Call, options: { transaction?: object } = {}): Promise<string> {
    try {
      return await this.answer(call, options);
    } catch (error) {
      if (!(error instanceof CarillonError)) throw error;
      this.tell(() => `  refused: ${error.message}`);
      return error.code;
    }
  }

  async inTransaction(calls: Call[], end: "COMMIT" | "ROLLBACK"): Promise<string[]> {
    const connection = (this.connection ??= await connect(this.store));
    const answers = [];
    const labelsBefore = new Map(this.labels);
    this.tell(() => "BEGIN");
    await connection.begin();
    try {
      for (const call of calls) answers.push(await this.call(call, { transaction: connection.handle }));
    } finally {
      this.tell(() => end);
      await connection.run(end);
      if (end === "ROLLBACK") this.labels = labelsBefore;
    }
    return answers;
  }

  private async answer(call: Call, options: object): Promise<string> {
    switch (call.call) {
      case "put":
        await this.invoke("jobs", "put", spellJob(call.job), options);
        return "ok";
      case "delete":
        await this.invoke("jobs", "delete", keyOf(call.job), options);
        return "ok";
      case "pause":
      case "resume": {
        const [topic, ...target] = pauseArguments(call.scope);
        await this.invoke(topic, call.call, ...target);
        return "ok";
      }
      case "run":
        await this.invoke("jobs", "run", keyOf(call.job), { data: { label: call.label } });
        return "ok";
      case "schedule": {
        const { id, duplicate } = await this.invoke("runs", "schedule", call.oneOff.task, {
          ...spellOneOff(call.oneOff),
          ...options,
        });
        const answer = duplicate ? `duplicate of ${this.labels.get(id)}` : "ok";
        if (!duplicate || call.oneOff.replaces) this.labels.set(id, call.oneOff.label);
        return answer;
      }
      case "override":
        if (call.amount === undefined) await this.invoke("limits", "reset", call.name);
        else await this.invoke("limits", "override", call.name, { [call.kind]: call.amount, force: true });
        return "ok";
      case "getByKey":
      case "cancelByKey": {
        const run = await this.invoke("runs", call.call, call.key, { group: call.group, ...options });
        return run ? factsOf(run).source : "nothing";
      }
      case "cancel":
      case "retry": {
        const { id } = this.runs.find((run) => historyLine(factsOf(run)) === call.run)!;
        this.tell(() => `runs.${call.call}(${call.run})`);
        await this.scheduler.runs[call.call](id);
        return "ok";
      }
      case "backfill": {
        const { job, from, to, all, force } = call;
        const range = { from: textOf(from), to: textOf(to), all, force };
        const { id, total } = await this.invoke("backfills", "start", keyOf(job), range);
        this.backfills.push(id);
        return `${total} instants`;
      }
      case "cancelBackfill":
        await this.invoke("backfills", "cancel", this.backfills[call.index]);
        return "ok";
    }
  }

  private invoke(topic: string, method: string, ...given: unknown[]): Promise<any> {
    this.tell(
      () =>
        `${topic}.${method}(${given
          .map(show)
          .filter((text) => text !== "{}")
          .join(", ")})`,
    );
    return (this.scheduler as any)[topic][method](...given);
  }

  private noteEnd(run: Run) {
    const line = historyLine(factsOf(run));
    this.ends.set(run.id, line);
    this.seen.events.push({ at: timeOf(run.finishedAt!), line });
  }

  private tell(text: () => string) {
    const now = timeOf(this.scheduler.now());
    this.story.push(() => `${seconds(now).padStart(9)}  ${text()}`);
  }

  private async open(time: number, options: TestSchedulerOptions) {
    const quiet = () => {};
    const error = (_fields: unknown, message: string) => void this.errors.push(message);
    const logger = { debug: quiet, info: quiet, warn: quiet, error };
    this.scheduler = await startTestScheduler({ store: this.store, now: textOf(time), logger, ...options });
  }

  private async list(): Promise<Run[]> {
    const runs: Run[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.scheduler.runs.list({ cursor, limit: 1000 });
      runs.push(...page.items);
      cursor = page.cursor ?? undefined;
    } while (cursor);
    return runs;
  }

  /** The one task. Once its signal aborts it takes a while to end, unless the scheduler is stopping. */
  private async work({ job, trigger, scheduledAt, missed, attempt, data, upstream, signal, step }: TaskRun<any>) {
    const { scheduler, stopping } = this;
    const run = { job: job?.name, source: trigger ?? data.label, scheduledAt: timeOf(scheduledAt), missed, attempt };
    const line = startLine(run, data, Object.values(upstream));
    this.seen.events.push({ at: timeOf(scheduler.now()), line });
    this.tell(() => `  task: ${line}`);
    await scheduler.sleep(data.takes, signal).catch(async (reason) => {
      await scheduler.sleep(STOPS_IN, stopping.signal);
      throw reason;
    });
    if (data.children ?? data.sleeps) await this.takeSteps(step, run, data);
    if (attempt <= data.fails) throw new Error("It was meant to fail");
    return job ? resultOf(run) : data.label;
  }

  private async takeSteps(step: Step, run: RunFacts, { label, children, sleeps }: Work & { label?: string }) {
    await step.run("once", () => void this.seen.events.push({ at: timeOf(this.scheduler.now()), line: stepLine(run) }));
    if (children && label) {
      const runs = children.map((fails, index) => spellChild(label, fails, index));
      const results = await step.call("children", "work", runs);
      if (results.some((result, index) => result !== childLabel(label, index)))
        this.errors.push(`${label} was given the results ${JSON.stringify(results)}`);
    }
    if (sleeps) await step.sleep("rest", sleeps);
  }
}
