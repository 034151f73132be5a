import { SpanKind, type Tracer } from "@opentelemetry/api";
import { contextOfTraceparent, traceparentOf } from "../../../runtime/trace.js";
import type { CachedRun } from "../cache/run.js";

/** Records a span from a run's due time to its dispatch, and returns the `traceparent` for its task. */
export function recordFire(tracer: Tracer, { row, detail, dueAt }: CachedRun): string | undefined {
  const attributes = {
    "carillon.task": row.task,
    "carillon.job.group": row.job_group,
    "carillon.job.name": row.job_name ?? undefined,
    "carillon.run.id": row.id,
  };
  const options = { kind: SpanKind.PRODUCER, startTime: new Date(dueAt), attributes };
  const span = tracer.startSpan(`fire ${row.task}`, options, contextOfTraceparent(detail?.trace));
  span.end();
  return traceparentOf(span);
}
