/** Gauges of the limits on concurrency and rate. They are read from the store, so every node gives the whole cluster's. */
import { Gauge, type Registry } from "prom-client";
import type { listLimits } from "../../operations/limits/list.js";

/** Anyone who may schedule work may name a limit, so only the busiest get series. */
const LIMITS_NAMED = 200;

export function collectLimits(registry: Registry, items: Awaited<ReturnType<typeof listLimits>>["items"]): void {
  if (items.length === 0) return;
  const gauge = (name: string, help: string): Gauge =>
    new Gauge({ name, help, labelNames: ["limit", "kind", "by", "per"], registers: [registry] });
  const amounts = gauge("carillon_limit_amount", "What a limit allows, for each key if it has any");
  const used = gauge("carillon_limit_used", "Runs under way under a limit or, for a rate, starts within its period");
  const waiting = gauge("carillon_limit_waiting", "Due runs that have a limit, and have not started");
  for (const limit of items.slice(0, LIMITS_NAMED)) {
    const { label, concurrency, rate, by = "", per = "" } = limit;
    const labels = { limit: label, kind: rate === undefined ? "concurrency" : "rate", by, per };
    amounts.set(labels, rate ?? concurrency!);
    used.set(labels, limit.used);
    waiting.set(labels, limit.waiting);
  }
}
