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
