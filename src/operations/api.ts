/** Turns the table of operations into methods, for the scheduler in this process and for the HTTP client alike. */
import { z } from "zod";
import { CarillonError } from "../model/errors.js";
import type { JobInput } from "../model/job.js";
import type { Json } from "../model/json.js";
import type { OneOff } from "../model/one-off.js";
import type { FinishedRun, Run, RunId, Scheduled } from "../model/run.js";
import type { DataOf, OneRunArgs, ResultOf, TaskRef, TaskValue } from "../model/task-ref.js";
import { type InTransaction, invalidTransaction } from "../model/transaction.js";
import { validate } from "../model/validate.js";
import type { Invocation } from "./calls/invoke.js";
import type { AnyOperation, Operation } from "./calls/operation.js";
import { listOperations, type operations } from "./index.js";
import type { PutOptions, PutOutcome } from "./jobs/put.js";
import type { JobOfTask } from "./jobs/task-value.js";
import { oneRun } from "./runs/require-run.js";
import { askUntilFinished, waitForRun, type WaitLimits, type WaitOptions } from "./runs/wait.js";

type Method<Entry> =
  Entry extends Operation<infer _Input extends z.ZodObject, infer _Output extends z.ZodType, infer Args, infer Result>
    ? (...args: Args) => Promise<Result>
    : never;

type Derived = {
  [Area in keyof typeof operations]: {
    [Name in keyof (typeof operations)[Area]]: Method<(typeof operations)[Area][Name]>;
  };
};

/** Methods whose types depend on their arguments. */
interface Overloaded {
  jobs: {
    put<Task extends TaskValue>(job: JobOfTask<Task>, options?: PutOptions): Promise<PutOutcome>;
    put<Tasks extends TaskValue[]>(
      jobs: [...{ [I in keyof Tasks]: JobOfTask<Tasks[I]> | JobInput }],
      options?: PutOptions,
    ): Promise<PutOutcome[]>;
    put(job: JobInput, options?: PutOptions): Promise<PutOutcome>;
    put(jobs: JobInput[], options?: PutOptions): Promise<PutOutcome[]>;
  };
  runs: {
    schedule<Task extends TaskRef>(
      task: Task,
      runs: OneOff<DataOf<Task>>[],
      options?: InTransaction,
    ): Promise<Scheduled<ResultOf<Task>>[]>;
    schedule<Task extends TaskRef>(
      task: Task,
      ...run: OneRunArgs<Task, OneOff<DataOf<Task>> & InTransaction>
    ): Promise<Scheduled<ResultOf<Task>>>;
    /** Resolves to the run once it has finished, however it ended. */
    wait<Result = Json>(
      run: RunId<Result> | { id: RunId<Result> },
      options?: WaitOptions,
    ): Promise<FinishedRun<Result>>;
  };
}

export type Api = {
  [Area in keyof Derived]: Area extends keyof Overloaded
    ? Omit<Derived[Area], keyof Overloaded[Area]> & Overloaded[Area]
    : Derived[Area];
};

/** Looks in every argument, even one that the method does not have, so that a transaction is never ignored. */
function takeTransaction(given: unknown[]): { transaction: unknown; args: never[] } {
  let transaction: unknown;
  const args = given.map((argument) => {
    if (typeof argument !== "object" || argument === null || !("transaction" in argument)) return argument;
    const { transaction: found, ...rest } = argument;
    if (found !== undefined) transaction = found;
    return rest;
  });
  return { transaction, args: args as never[] };
}

function cannotTakeTransaction(name: string): CarillonError {
  const others = listOperations().flatMap((each) => (each.operation.takesTransaction ? each.name : []));
  return invalidTransaction(`${name} cannot take part in your transaction; these can: ${others.sort().join(", ")}`);
}

export function createApi(send: (call: Omit<Invocation, "actor">) => Promise<unknown>, waitLimits?: WaitLimits): Api {
  const api: Record<string, Record<string, unknown>> = {};
  for (const { name, operation } of listOperations()) {
    const [area, method] = name.split(".") as [string, string];
    (api[area] ??= {})[method] = async (...given: unknown[]): Promise<unknown> => {
      const { transaction, args } = takeTransaction(given);
      if (transaction !== undefined && !operation.takesTransaction) throw cannotTakeTransaction(name);
      const input = await operation.args(...args);
      try {
        const output = await send({ name, operation, input, transaction });
        return operation.result ? operation.result(output, ...args) : output;
      } catch (error) {
        if (operation.nullable && error instanceof CarillonError && error.code === "not-found") return null;
        throw error;
      }
    };
  }
  api.runs!.wait = async (run: string | { id: string }, options: WaitOptions & InTransaction = {}): Promise<Run> => {
    const { signal, transaction, ...others } = options;
    if (transaction !== undefined) throw cannotTakeTransaction("runs.wait");
    validate(z.strictObject({ signal: z.unknown().optional() }), others);
    const call = { name: "runs.wait", operation: waitForRun as AnyOperation, signal };
    const ask = (timeout: string): Promise<Run> =>
      send({ ...call, input: { ...oneRun.args(run), timeout } }) as Promise<Run>;
    return askUntilFinished(ask, { ...waitLimits, signal });
  };
  return api as unknown as Api;
}
