/** What a task sees of its steps. */
import type { ChildFailure } from "../../link/questions.js";
import { recogniseInEveryCopy } from "../../model/errors.js";
import type { AsJson } from "../../model/json.js";
import type { ChildRun, StepOneOff } from "../../model/one-off.js";
import type { Scheduled } from "../../model/run.js";
import type { DataOf, OneRunArgs, ResultOf, TaskRef } from "../../model/task-ref.js";
import type { Duration } from "../../time/duration.js";
import { PermanentError } from "../run.js";

/**
 * Each step has a name that is unique in its run. After a wait or a failure the task is called again from its start, and
 * the steps that have finished give what they gave before.
 */
export interface Step {
  /** Calls `work` unless it has succeeded before. Its value is stored, as JSON, before the promise resolves. */
  run<Value>(name: string, work: () => Value): Promise<AsJson<Awaited<Value>>>;
  /** Waits without holding an executor's slot. */
  sleep(name: string, duration: Duration): Promise<void>;
  /** Makes children once, waits for all of them without holding a slot, and gives their results in order. */
  call<Task extends TaskRef>(name: string, task: Task, runs: ChildRun<DataOf<Task>>[]): Promise<ResultOf<Task>[]>;
  call<Task extends TaskRef>(
    name: string,
    task: Task,
    ...run: OneRunArgs<Task, ChildRun<DataOf<Task>>>
  ): Promise<ResultOf<Task>>;
  /** Schedules one-off runs once, and does not wait for them. */
  schedule<Task extends TaskRef>(
    name: string,
    task: Task,
    runs: StepOneOff<DataOf<Task>>[],
  ): Promise<Scheduled<ResultOf<Task>>[]>;
  schedule<Task extends TaskRef>(
    name: string,
    task: Task,
    ...run: OneRunArgs<Task, StepOneOff<DataOf<Task>>>
  ): Promise<Scheduled<ResultOf<Task>>>;
}

const ENDINGS: Record<string, string> = {
  "timed-out": "timed out",
  cancelled: "was cancelled",
  lost: "was lost",
  cut: "gave a result that is too large or not JSON",
};

/** Thrown by `step.call`. It is permanent, since another attempt would only read the same failure. */
export class ChildError extends PermanentError {
  override name = "ChildError";
  /** The first child that gave no result, and its place in the list. */
  readonly runId: string;
  readonly index: number;
  /** How many children gave none. */
  readonly count: number;

  constructor(step: string, task: string, { id, index, ending, error, count }: ChildFailure) {
    const others = count > 1 ? `; ${count - 1} more gave no result` : "";
    const cause = ending === "failed" && error ? `: ${error.message}` : "";
    super(
      `The child ${id} of the step "${step}" (${task}, index ${index}) ${ENDINGS[ending] ?? ending}${cause}${others}`,
    );
    this.runId = id;
    this.index = index;
    this.count = count;
  }

  static {
    recogniseInEveryCopy(this, "childError");
  }
}
