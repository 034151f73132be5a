import { isSpanContextValid, type Span, trace } from "@opentelemetry/api";

/** The W3C `traceparent` of a span, or undefined when no OpenTelemetry SDK is recording. */
export function traceparentOf(span: Span | undefined): string | undefined {
  const context = span?.spanContext();
  if (!context || !isSpanContextValid(context)) return undefined;
  return `00-${context.traceId}-${context.spanId}-${context.traceFlags.toString(16).padStart(2, "0")}`;
}

export function currentTrace(): string | undefined {
  return traceparentOf(trace.getActiveSpan());
}
