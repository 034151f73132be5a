import {
  type Context,
  context as contexts,
  isSpanContextValid,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  trace,
  type Tracer,
} from "@opentelemetry/api";

const TRACEPARENT = /^[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})/;

/** Undefined while no SDK is registered, so that a run does not even pay for a span that records nothing. */
export function activeTracer(): Tracer | undefined {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer("carillon");
}

export function contextOfTraceparent(traceparent = ""): Context {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(traceparent) ?? [];
  if (!traceId || !spanId || !flags) return ROOT_CONTEXT;
  return trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true });
}

/** The W3C `traceparent` of a span, or undefined when no OpenTelemetry SDK is recording. */
export function traceparentOf(span: Span | undefined): string | undefined {
  const context = span?.spanContext();
  if (!context || !isSpanContextValid(context)) return undefined;
  return `00-${context.traceId}-${context.spanId}-${context.traceFlags.toString(16).padStart(2, "0")}`;
}

export function currentTrace(): string | undefined {
  return traceparentOf(trace.getActiveSpan());
}

/** Runs `work` in the caller's trace, unless an instrumented HTTP server has begun a span for the request already. */
export function continueTrace<T>(traceparent: string | undefined, work: () => T): T {
  return traceparent && !trace.getActiveSpan() ? contexts.with(contextOfTraceparent(traceparent), work) : work();
}
