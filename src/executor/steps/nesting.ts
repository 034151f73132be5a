/** Tells whether code runs inside the function of a `step.run`, where a wait could never end. */
import { AsyncLocalStorage } from "node:async_hooks";

const enclosing = new AsyncLocalStorage<{ owner: object | undefined }>();
let underWay = 0;

export const isInsideStepOf = (owner: object): boolean => enclosing.getStore()?.owner === owner;

export async function callInsideStep(owner: object, work: () => unknown): Promise<unknown> {
  const mark: { owner: object | undefined } = { owner };
  underWay++;
  try {
    return await enclosing.run(mark, work);
  } finally {
    mark.owner = undefined;
    // Tracing slows every promise in the process a little, so it lasts no longer than it is needed.
    if (--underWay === 0) enclosing.disable();
  }
}
