// The fault run's task with steps. `StepNote` in history.ts says what it notes.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ChildError, task } from "../dist/index.js";

/** `data.child` is the one-off that each of its `data.children` children is, and `data.task` their task. */
export const parentTask = (record) =>
  task("parent", async ({ runId, fence, data, step, state, saveState }) => {
    const note = (did, name, value) => record({ did, runId, fence, step: name, value });
    const noted = async (name, promise) => {
      const value = await promise;
      note("resolve", name, value);
      return value;
    };
    const work = (name) =>
      noted(
        name,
        step.run(name, () => {
          note("work", name);
          return sleep(Math.random() * 200, randomUUID());
        }),
      );

    note("read", undefined, state);
    await work("first");
    await saveState(fence);
    note("save");
    const called = step.call("children", data.task ?? "act", Array(data.children).fill(data.child));
    const results = await noted(
      "children",
      called.catch((error) => (error instanceof ChildError ? error.runId : Promise.reject(error))),
    );
    await Promise.all([step.sleep("rest", 300), work("second")]);
    await noted("after", step.schedule("after", "act", { ...data.child, data: { scheduledBy: runId } }));
    if (Math.random() > 0.3) return results;
    note("throw");
    throw new Error("It was meant to fail");
  });
