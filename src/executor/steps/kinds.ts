/** What each kind of step does. */
import type { SomeRuns } from "../../link/questions.js";
import { invalidInput } from "../../model/errors.js";
import { nameSchema, sizedJsonSchema } from "../../model/fields.js";
import type { Json } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import { readStepRun } from "../../model/one-off.js";
import { findDataIssues, nameOfTask, type TaskRef } from "../../model/task-ref.js";
import { validate } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";
import { performance } from "../../runtime/timers.js";
import { currentTrace } from "../../runtime/trace.js";
import { slices, slicesBySize } from "../../store/session.js";
import { type Duration, toMilliseconds } from "../../time/duration.js";
import { callInsideStep } from "./nesting.js";
import { type Replay, type StepScope, WAIT } from "./replay.js";
import { ChildError, type Step } from "./step.js";

const valueSchema = sizedJsonSchema(LIMITS.stepValue).optional();

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? "");

async function run(replay: Replay, scope: StepScope, work: () => unknown): Promise<Json | undefined> {
  const { step, name, stored } = scope;
  if (stored) {
    replay.valueBytes += bytesOf(stored.value);
    return stored.value;
  }
  if (typeof work !== "function") throw scope.fault("needs a function after its name");
  const startedAt = performance.now();
  const returned = await callInsideStep(replay, work);
  const { data: value, error } = valueSchema.safeParse(returned);
  if (error) throw scope.fault(`gave a value that cannot be stored: ${error.issues[0]!.message}`);
  if ((replay.valueBytes += bytesOf(value)) > LIMITS.stepValues)
    throw scope.fault(`brings the values of this run's steps over the limit of ${LIMITS.stepValues} bytes`);
  await scope.ask({ op: "run", step, name, ranFor: Math.round(performance.now() - startedAt), value });
  return value;
}

async function sleep(scope: StepScope, duration: Duration): Promise<unknown> {
  const { step, name, stored } = scope;
  if (stored) return stored.finishedAt === undefined ? WAIT : undefined;
  if (typeof duration !== "string" && typeof duration !== "number")
    throw scope.fault('needs a duration after its name, such as "1h"');
  // The time that is left until some moment is negative once that has passed.
  const delay = await scope.check(() =>
    toMilliseconds(typeof duration === "number" ? Math.max(0, duration) : duration),
  );
  return (await scope.ask({ op: "sleep", step, name, delay })).finished ? undefined : WAIT;
}

/** All are checked before any is made, so that a bad one leaves none behind. */
async function checkRuns(op: SomeRuns["op"], task: TaskRef, runs: object[]): Promise<void> {
  validate(nameSchema, nameOfTask(task));
  const pacer = new Pacer();
  for (const [i, given] of runs.entries()) {
    const { data } = readStepRun(op, given, i);
    const issues = await findDataIssues(task, data, ["runs", i, "data"]);
    if (issues.length > 0) throw invalidInput(issues);
    if (pacer.isDue) await pacer.rest();
  }
}

/** Makes those of a step's runs that are not stored yet. Resolves to whether the step has finished. */
async function makeRuns(scope: StepScope, op: SomeRuns["op"], task: TaskRef, runs: object[]): Promise<boolean> {
  const { step, name, stored } = scope;
  if (stored && stored.made === stored.total) return stored.finishedAt !== undefined;
  const common = { op, step, name, task: nameOfTask(task), total: runs.length, trace: currentTrace() };
  if (runs.length > LIMITS.children) throw scope.fault(`has ${runs.length} runs; the limit is ${LIMITS.children}`);
  if (stored && (stored.task !== common.task || stored.total !== runs.length))
    throw scope.fault(`had begun to make ${stored.total} runs of "${stored.task}", and is now given others`);
  await scope.check(() => checkRuns(op, task, runs));

  let from = stored?.made ?? 0;
  let finished = false;
  for (const slice of runs.length > 0 ? slices(runs.slice(from), LIMITS.runsPerQuestion) : [[]]) {
    for (const some of slice.length > 0 ? slicesBySize(slice, bytesOf) : [slice]) {
      scope.requireGoingOn();
      finished = (await scope.ask({ ...common, from, runs: some })).finished ?? false;
      from += some.length;
    }
  }
  return finished;
}

async function readResults(scope: StepScope, task: string, total: number): Promise<unknown[] | typeof WAIT> {
  const values: unknown[] = [];
  for (let bytes = 0; values.length < total;) {
    const { stored } = scope;
    const isListed = values.length === 0 && (stored?.results ?? stored?.failure) !== undefined;
    const { results, failure } = isListed
      ? stored!
      : await scope.ask({ op: "results", step: scope.step, from: values.length });
    if (failure) throw new ChildError(scope.name, task, failure);
    if (!results) return WAIT;
    if (results.length === 0) throw scope.fault("has lost some of its results from the store");
    for (const { value } of results) {
      values.push(value);
      bytes += bytesOf(value);
    }
    if (bytes > LIMITS.childResults)
      throw scope.fault(`has children whose results are together over the limit of ${LIMITS.childResults} bytes`);
  }
  return values;
}

async function callOrSchedule(scope: StepScope, op: SomeRuns["op"], task: TaskRef, given: object): Promise<unknown> {
  const runs = Array.isArray(given) ? (given as object[]) : [given];
  if (!(await makeRuns(scope, op, task, runs))) return WAIT;
  const { stored } = scope;
  const values = await readResults(scope, stored?.task ?? nameOfTask(task), stored?.total ?? runs.length);
  return values === WAIT || Array.isArray(given) ? values : values[0];
}

/** Its functions need no `this`, so a task can destructure it. */
export function createStep(replay: Replay): Step {
  const maker =
    (op: SomeRuns["op"]) =>
    (name: string, task: TaskRef, given: object = {}): Promise<never> =>
      replay.perform(op, name, (scope) => callOrSchedule(scope, op, task, given));
  return {
    run: (name, work) => replay.perform("run", name, (scope) => run(replay, scope, work)),
    sleep: (name, duration) => replay.perform("sleep", name, (scope) => sleep(scope, duration)),
    call: maker("call"),
    schedule: maker("schedule"),
  };
}
