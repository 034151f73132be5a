import { createRequire } from "node:module";
import {
  type Context,
  context as contexts,
  defaultTextMapGetter,
  defaultTextMapSetter,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  type TextMapPropagator,
  trace,
  type Tracer,
} from "@opentelemetry/api";
import type * as Core from "@opentelemetry/core";

let loaded: TextMapPropagator | undefined;

/** Loaded on first use, because its package adds 25 ms to the start of a process and most never see a trace. */
function propagator(): TextMapPropagator {
  loaded ??= new (createRequire(import.meta.url)("@opentelemetry/core") as typeof Core).W3CTraceContextPropagator();
  return loaded;
}

/** Undefined while no SDK is registered, so that a run does not even pay for a span that records nothing. */
export function activeTracer(): Tracer | undefined {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer("carillon");
}

export function contextOfTraceparent(traceparent: string | undefined): Context {
  return traceparent ? propagator().extract(ROOT_CONTEXT, { traceparent }, defaultTextMapGetter) : ROOT_CONTEXT;
}

/** The W3C `traceparent` of a span, or undefined when no OpenTelemetry SDK is recording. */
export function traceparentOf(span: Span | undefined): string | undefined {
  if (!span) return undefined;
  const headers: { traceparent?: string } = {};
  propagator().inject(trace.setSpan(ROOT_CONTEXT, span), headers, defaultTextMapSetter);
  return headers.traceparent;
}

export function currentTrace(): string | undefined {
  return traceparentOf(trace.getActiveSpan());
}

/** Runs `work` in the caller's trace, unless an instrumented HTTP server has begun a span for the request already. */
export function continueTrace<T>(traceparent: string | undefined, work: () => T): T {
  return traceparent && !trace.getActiveSpan() ? contexts.with(contextOfTraceparent(traceparent), work) : work();
}
