import { type Api, type Task, task, type TaskRun } from "../../src/index.js";
import type { TestSchedulerOptions } from "../../src/testing/index.js";
import { startKit } from "../scheduler/kit.js";
import type { TestStore } from "../support/stores.js";

/** A scheduler on a manual clock with this task as `parent`, beside the kit's `work`. */
export async function startParent(
  store: TestStore | string,
  handler: (run: TaskRun<any>) => unknown,
  options: TestSchedulerOptions & { tasks?: Task[] } = {},
) {
  const parent = task<any>("parent", handler);
  const kit = await startKit(store, { ...options, tasks: [parent, ...(options.tasks ?? [])] });
  const { s } = kit;
  /** Schedules the parent and lets it go as far as it can without time passing. */
  const begin = async (oneOff: object = {}) => {
    const { id } = await s.runs.schedule(parent, oneOff);
    await s.settle();
    return { id, read: async () => (await s.runs.get(id))! };
  };
  return { ...kit, begin };
}

export const childrenOf = async (api: Api, id: string, step: string) =>
  (await api.runs.children(id, { step, limit: 1000 })).items.map(({ run }) => run!);
