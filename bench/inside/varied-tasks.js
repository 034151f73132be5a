// Each but `idle` notes one start for a run, so that the harness can tell when all have been reached.
import { task } from "carillon";
import { note } from "./probe.js";

export { failing, logging, probe } from "./tasks.js";

export const idle = task("idle", () => {});

export const plain = task("plain", () => note(0, 0));

export const flaky = task("flaky", ({ attempt }) => {
  if (attempt < 3) throw new Error("The ledger is locked");
  note(0, 0);
});

/** Makes a task that takes as many steps as its data says, and returns their number. */
const inSteps = (name, take) =>
  task(name, async ({ data: count, step }) => {
    for (let i = 0; i < count; i++) await take(step, `step ${i}`);
    return count;
  });

export const stepping = inSteps("stepping", (step, name) => step.run(name, () => ({ name })));

export const sleeping = inSteps("sleeping", (step, name) => step.sleep(name, 1));

export const calling = inSteps("calling", (step, name) => step.call(name, idle));

export const fanning = task("fanning", async ({ data: count, step }) => {
  const children = Array.from({ length: count }, (_, index) => ({ data: index }));
  return (await step.call("all", idle, children)).length;
});
