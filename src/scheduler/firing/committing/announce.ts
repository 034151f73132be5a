/** Tells listeners and the log what a batch has done besides firing and ending runs, which `runs/events.ts` tells. */
import type { Events, SchedulerEvents } from "../../../model/events.js";
import { jobLabel } from "../../../model/job-label.js";
import { viewRecord } from "../../../runs/events.js";
import type { Logger } from "../../../runtime/logger.js";
import type { CachedTrigger } from "../cache/job.js";
import type { Batch } from "../planning/batch.js";
import type { CommitOutcome } from "../planning/planner.js";

function eventKeyOf({ job, row }: Pick<CachedTrigger, "job" | "row">): SchedulerEvents["trigger:completed"] {
  return { group: job.group, name: job.name, trigger: row.name };
}

export function announce(batch: Batch, { losers, errorsSaved }: CommitOutcome, events: Events, logger: Logger): void {
  for (const trigger of batch.errorsChanged.filter(({ row }) => errorsSaved && row.error)) {
    const error = JSON.parse(trigger.row.error!) as string;
    logger.error(
      eventKeyOf(trigger),
      `The trigger ${trigger.row.name} of ${jobLabel(trigger.job)} cannot fire: ${error}`,
    );
    events.emit("trigger:broken", { ...eventKeyOf(trigger), error });
  }
  if (events.wants("trigger:completed")) {
    const moved = [...batch.fired.filter((each) => !each.compiled?.spec.delay && !losers.has(each)), ...batch.rearmed];
    for (const trigger of moved)
      if (trigger.row.next_at === null) events.emit("trigger:completed", eventKeyOf(trigger));
  }
  if (events.wants("run:retrying")) for (const run of batch.retrying) events.emit("run:retrying", viewRecord(run));
}
