/** Tells listeners and the log what a batch has committed. */
import type { Events } from "../../model/events.js";
import { jobLabel } from "../../model/fields.js";
import { isFailure, isoTime, type Run } from "../../model/run.js";
import type { Logger } from "../../runtime/logger.js";
import { viewRun } from "../../store/runs/record.js";
import type { Batch } from "./batch.js";
import type { CachedTrigger, OpenRun } from "./cache.js";
import type { Committed } from "./commit.js";

/** A herd of failures is one line with a count, after the first few. */
const LINES_PER_BATCH = 10;

const view = ({ row, detail, finished }: OpenRun): Run =>
  viewRun(finished ? row : { ...row, finished_at: null }, detail ?? {});
const keyOf = ({ job, row }: Pick<CachedTrigger, "job" | "row">): { group: string; name: string; trigger: string } => ({
  group: job.group,
  name: job.name,
  trigger: row.name,
});

function emitFires(batch: Batch, events: Events): void {
  for (const { firedBy, row, detail } of batch.runs) {
    if (!firedBy || detail?.part?.index) continue;
    const key = { runId: row.id, ...keyOf(firedBy) };
    if (detail?.cause)
      events.emit("trigger:misfired", { count: (detail.missed ?? 0) + 1, cause: detail.cause, ...key });
    if (row.state !== "misfired") events.emit("trigger:fired", { scheduledAt: isoTime(row.scheduled_at), ...key });
  }
}

function logTrouble(batch: Batch, logger: Logger): void {
  const troubled = batch.runs.filter(
    ({ finished, row }) => finished && (isFailure(row.state) || row.state === "misfired"),
  );
  for (const { row, detail } of troubled.slice(0, LINES_PER_BATCH)) {
    const job = jobLabel({ group: row.job_group, name: row.job_name ?? row.task });
    const why =
      detail?.error?.message ?? (detail?.cause && `${(detail.missed ?? 0) + 1} missed, cause: ${detail.cause}`);
    logger.warn({ runId: row.id, job, state: row.state }, `${job} ${row.state}${why ? `: ${why}` : ""}`);
  }
  const count = troubled.length - LINES_PER_BATCH;
  if (count > 0) logger.warn({ count }, `${count} more runs failed or misfired at the same moment`);
}

export function announce(batch: Batch, { losers, judged }: Committed, events: Events, logger: Logger): void {
  logTrouble(batch, logger);
  for (const trigger of batch.judged.filter(({ row }) => judged && row.error)) {
    const error = JSON.parse(trigger.row.error!) as string;
    logger.error(keyOf(trigger), `The trigger ${trigger.row.name} of ${jobLabel(trigger.job)} cannot fire: ${error}`);
    events.emit("trigger:broken", { ...keyOf(trigger), error });
  }
  if (events.wants("trigger:fired") || events.wants("trigger:misfired")) emitFires(batch, events);
  if (events.wants("trigger:completed")) {
    const ended = [...batch.fired.filter((each) => !each.plan?.spec.delay && !losers.has(each)), ...batch.rearmed];
    for (const trigger of ended) if (trigger.row.next_at === null) events.emit("trigger:completed", keyOf(trigger));
  }
  if (events.wants("run:retrying")) for (const run of batch.retrying) events.emit("run:retrying", view(run));
  if (events.wants("run:finished"))
    for (const run of batch.runs) if (run.finished) events.emit("run:finished", view(run));
  if (events.wants("run:started")) for (const run of batch.started) events.emit("run:started", view(run));
}
