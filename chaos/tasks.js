// The tasks of the fault run. They append what they really do to their process's own file.
import { randomUUID } from "node:crypto";
import { existsSync, openSync, rmSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { task } from "../dist/index.js";
import { parentTask } from "./parent-task.js";
import { TASK_LIMITS } from "./task-limits.js";

const file = openSync(process.env.CHAOS_RECORD, "a");
const record = (line) => writeSync(file, `${JSON.stringify(line)}\n`);
let serial = 0;

/** It strikes once for each time that the nemesis makes the file `armed`, however often the run is recovered. */
async function harmProcess({ armed, blocks }) {
  // The nemesis is starting this process again, and must see that through first.
  while (existsSync(`${armed}.wait`)) await sleep(20);
  if (!existsSync(armed)) return;
  if (blocks) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blocks);
  rmSync(armed, { force: true });
  if (!blocks) process.kill(process.pid, "SIGKILL");
}

/** `Behaviour` in history.ts says what the data asks for. */
async function perform({ runId, attempt, fence, data, upstream, signal, state, saveState }) {
  const { takes = 0, lingers = 0, fails = 0, saves, spoils, harms } = data;
  const number = serial++;
  record({ number, runId, attempt, fence, data, upstream, state, start: globalThis.TrueDate.now() });
  if (harms) await harmProcess(harms);
  // The text that the database refuses is put together here, so that the run's data does not hold it.
  const refused = ["refuse", "this"].join(" ");
  if (saves) saveState(spoils === "state" ? refused : fence);
  let outcome = Math.random() < fails ? "failed" : "succeeded";
  try {
    if (takes > 0) await sleep(takes * (0.5 + Math.random() / 2), undefined, { signal });
  } catch {
    outcome = "aborted";
    await sleep(lingers);
  }
  const result = spoils === "result" ? refused : randomUUID().slice(0, 8);
  record({ number, outcome, result, end: globalThis.TrueDate.now() });
  if (outcome !== "succeeded") throw new Error(outcome);
  return result;
}

export const tasks = [
  task("act", perform),
  task("limited", { limits: TASK_LIMITS.limited }, perform),
  // Only this process has it, so a fault can choose where it runs.
  task(process.env.CHAOS_NAME, perform),
  parentTask(record),
];
