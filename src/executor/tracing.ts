import { SpanKind, SpanStatusCode, type Tracer } from "@opentelemetry/api";
import { contextOfTraceparent } from "../runtime/trace.js";
import type { Attempt } from "./attempt.js";
import { describeFailure } from "./output.js";

export function inSpan(tracer: Tracer, attempt: Attempt, work: () => unknown): Promise<unknown> {
  const { dispatch } = attempt;
  const attributes = {
    "carillon.task": dispatch.task,
    "carillon.job.group": dispatch.group,
    "carillon.job.name": dispatch.job,
    "carillon.run.id": dispatch.id,
    "carillon.run.attempt": dispatch.attempt,
  };
  return tracer.startActiveSpan(
    `run ${dispatch.task}`,
    { kind: SpanKind.CONSUMER, attributes },
    contextOfTraceparent(dispatch.trace),
    async (span) => {
      try {
        const value = await work();
        if (attempt.stopped()) span.setStatus({ code: SpanStatusCode.ERROR, message: attempt.stopped() });
        return value;
      } catch (thrown) {
        const { error, delay } = describeFailure(thrown);
        if (delay !== undefined) throw thrown;
        span.recordException(error);
        span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
        throw thrown;
      } finally {
        span.end();
      }
    },
  );
}
