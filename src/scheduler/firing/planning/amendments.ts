/** What a running attempt changes in its run or job, and waits to hear is stored. Only the shard's owner can write that. */
import type { Update } from "../../../link/messages.js";
import type { Json } from "../../../model/json.js";
import { noteSteps } from "../../../runs/lifecycle.js";
import type { Batch, Planning } from "./batch.js";
import { saveAttemptState } from "./results.js";

/** `first`: the run has had no steps until now. `refused`: the database would not take the state. */
export type AmendmentOutcome = "stored" | "first" | "refused" | "superseded";

export interface Amendment extends Pick<Update, "id" | "shard" | "fence"> {
  /** The state to save. Without one, the attempt is about to use steps. */
  state: Json | undefined;
  /** Called after the commit. If it never is, the shard is claimed again, and the executor then asks again. */
  settle(outcome: AmendmentOutcome): void;
}

/** Returns the function that gives the outcome once the batch has been written. */
function amend({ cache, batch }: Planning, amendment: Amendment): (written: Batch) => AmendmentOutcome {
  const run = cache.findAttempt(amendment);
  if (!run) return () => "superseded";
  const { job } = run;
  if (amendment.state === undefined) {
    if (run.detail?.hasSteps) return () => "stored";
    noteSteps(run);
    batch.save(run);
    return () => "first";
  }
  saveAttemptState(batch, run, amendment);
  if (!job) {
    batch.save(run);
    return () => (run.detail?.state === undefined ? "refused" : "stored");
  }
  batch.saveLog(run);
  const isToBeSaved = batch.savedStates.has(job);
  return (written) => (isToBeSaved && !written.savedStates.has(job) ? "refused" : "stored");
}

export function applyAmendment(planning: Planning, amendment: Amendment): void {
  const { cache, batch } = planning;
  if (!cache.shards.has(amendment.shard) || cache.isSetAside(amendment.id)) return;
  const outcomeIn = amend(planning, amendment);
  batch.confirmations.push({ runId: amendment.id, confirm: (written) => amendment.settle(outcomeIn(written)) });
}
