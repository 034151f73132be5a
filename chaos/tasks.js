// The one task of the fault run. It appends what it really does to its process's own file.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { task } from "../dist/index.js";

const record = (line) => appendFileSync(process.env.CHAOS_RECORD, `${JSON.stringify(line)}\n`);
let serial = 0;

/** `takes`: from half of this to all of it. `lingers`: this long after its signal. `fails`: with this chance. */
export const act = task("act", async ({ runId, attempt, fence, data, upstream, signal }) => {
  const { takes = 0, lingers = 0, fails = 0 } = data;
  const number = serial++;
  record({ number, runId, attempt, fence, data, upstream, start: Date.now() });
  let outcome = Math.random() < fails ? "failed" : "succeeded";
  try {
    if (takes > 0) await sleep(takes * (0.5 + Math.random() / 2), undefined, { signal });
  } catch {
    outcome = "aborted";
    await sleep(lingers);
  }
  const result = randomUUID().slice(0, 8);
  record({ number, outcome, result, end: Date.now() });
  if (outcome !== "succeeded") throw new Error(outcome);
  return result;
});
