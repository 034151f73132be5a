/** Turns the table of operations into methods, for the scheduler in this process and for the HTTP client alike. */
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { z } from "zod";
import { CarillonError } from "../model/errors.js";
import type { JobInput } from "../model/job.js";
import { type InTransaction, invalidTransaction } from "../model/transaction.js";
import { listOperations, type operations } from "./index.js";
import type { Invocation } from "./calls/invoke.js";
import type { Operation } from "./calls/operation.js";
import type { PutOptions, PutOutcome } from "./jobs/put.js";
import type { OneOff, Scheduled } from "./runs/schedule.js";

type Method<Entry> =
  Entry extends Operation<infer _Input extends z.ZodObject, infer _Output extends z.ZodType, infer Args, infer Result>
    ? (...args: Args) => Promise<Result>
    : never;

type Derived = {
  [Area in keyof typeof operations]: {
    [Name in keyof (typeof operations)[Area]]: Method<(typeof operations)[Area][Name]>;
  };
};

type TaskRef = string | { name: string };
type DataOf<Task> = Task extends { schema?: StandardSchemaV1<infer Input, unknown> | undefined } ? Input : unknown;

/** Methods whose types depend on their arguments. */
interface Overloaded {
  jobs: {
    put(job: JobInput, options?: PutOptions): Promise<PutOutcome>;
    put(jobs: JobInput[], options?: PutOptions): Promise<PutOutcome[]>;
  };
  runs: {
    schedule<Task extends TaskRef>(
      task: Task,
      runs: OneOff<DataOf<Task>>[],
      options?: InTransaction,
    ): Promise<Scheduled[]>;
    schedule<Task extends TaskRef>(task: Task, run?: OneOff<DataOf<Task>> & InTransaction): Promise<Scheduled>;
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

export function createApi(send: (call: Omit<Invocation, "actor">) => Promise<unknown>): Api {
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
  return api as unknown as Api;
}
