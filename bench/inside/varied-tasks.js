// Each but `idle` notes one start for a run, so that the harness can tell when all have been reached.
import { task } from "carillon";
import { note } from "./probe.js";

export { probe } from "./tasks.js";

export const idle = task("idle", () => {});

export const plain = task("plain", () => note(0, 0));

export const logging = task("logging", ({ log }) => {
  note(0, 0);
  for (let line = 1; line <= 20; line++) log.info("Settled account %d of 20", line);
});

export const failing = task("failing", () => {
  note(0, 0);
  throw new Error("The ledger is locked");
});

export const flaky = task("flaky", ({ attempt }) => {
  if (attempt < 3) throw new Error("The ledger is locked");
  note(0, 0);
});
