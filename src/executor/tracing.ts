import {
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from "@opentelemetry/api";
import type { Attempt } from "./attempt.js";
import { describeFailure } from "./output.js";

const TRACEPARENT = /^[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})/;

/** Undefined while no SDK is registered, so that an attempt does not even pay for a span that records nothing. */
export function activeTracer(): Tracer | undefined {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer("carillon");
}

export function inSpan(tracer: Tracer, attempt: Attempt, work: () => unknown): Promise<unknown> {
  const { dispatch } = attempt;
  const [, traceId, spanId, flags] = TRACEPARENT.exec(dispatch.trace ?? "") ?? [];
  const parent =
    traceId && spanId && flags
      ? trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true })
      : ROOT_CONTEXT;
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
    parent,
    async (span) => {
      try {
        const value = await work();
        if (attempt.stopped()) span.setStatus({ code: SpanStatusCode.ERROR, message: attempt.stopped() });
        return value;
      } catch (thrown) {
        const { error } = describeFailure(thrown);
        span.recordException(error);
        span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
        throw thrown;
      } finally {
        span.end();
      }
    },
  );
}
