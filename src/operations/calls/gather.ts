/** Lets small calls that come together share their trips to the database. A call that comes alone waits for nothing. */
import { CarillonError } from "../../model/errors.js";
import { clearTimeout, setTimeout } from "../../runtime/timers.js";
import type { Database } from "../../store/database.js";
import type { Context } from "./operation.js";

/** Milliseconds after which the next batch starts anyway, so that one which waits for a lock holds up no other. */
const LONGEST_WAIT = 25;

interface Waiting<Input, Output> {
  input: Input;
  resolve: (output: Output) => void;
  reject: (error: unknown) => void;
}

/**
 * Calls of one `kind` that are made while `work` is busy go to it together, up to `most` at a time. It must give an
 * output for each input, and do all or nothing: if it fails, each call is tried alone, and so gets its own error.
 */
export function gathered<Input, Output>(
  most: number,
  work: (inputs: Input[]) => Promise<Output[]>,
): (db: Database, kind: string, input: Input) => Promise<Output> {
  type Queue = Waiting<Input, Output>[];
  const byStore = new WeakMap<Database, Map<string, Queue>>();

  async function runBatch(calls: Queue): Promise<void> {
    try {
      const outputs = await work(calls.map(({ input }) => input));
      calls.forEach(({ resolve }, i) => resolve(outputs[i]!));
    } catch (error) {
      // A commit whose answer was lost may have taken effect, so it must not be repeated.
      const unsure = error instanceof CarillonError && error.code === "unavailable";
      if (unsure || calls.length === 1) for (const { reject } of calls) reject(error);
      else await Promise.all(calls.map((call) => runBatch([call])));
    }
  }

  async function drain(queues: Map<string, Queue>, kind: string, queue: Queue): Promise<void> {
    queues.set(kind, queue);
    while (queue.length > 0) {
      let timer: NodeJS.Timeout | undefined;
      await Promise.race([
        runBatch(queue.splice(0, most)),
        new Promise((go) => (timer = setTimeout(go, LONGEST_WAIT))),
      ]);
      clearTimeout(timer);
    }
    queues.delete(kind);
  }

  return (db, kind, input) =>
    new Promise((resolve, reject) => {
      const queues = byStore.get(db) ?? new Map<string, Queue>();
      byStore.set(db, queues);
      const call = { input, resolve, reject };
      if (!queues.get(kind)?.push(call)) void drain(queues, kind, [call]);
    });
}

/** Like `gathered`, for an actor's writes. Those of one `kind` share the first one's context. */
export function gatheredWrites<Input, Output>(
  most: number,
  work: (context: Context, inputs: Input[]) => Promise<Output[]>,
): (context: Context, kind: string, input: Input) => Promise<Output> {
  const gather = gathered(most, (calls: { context: Context; input: Input }[]) => {
    const { context } = calls[0]!;
    // A row that stays locked must hold up only the call that needs it.
    const write = calls.length > 1 ? context.writeUnlessLocked : context.write;
    const inputs = calls.map(({ input }) => input);
    return work({ ...context, write }, inputs);
  });
  return async (context, kind, input) => {
    if (context.transaction) return (await work(context, [input]))[0]!;
    // Actors of one name may differ in what they reach.
    const { name, role, groups, pools } = context.actor;
    return gather(context.db, JSON.stringify([kind, name, role, groups, pools]), { context, input });
  };
}
