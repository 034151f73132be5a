/** Gauges of the limits on concurrency and rate. They are read from the store, so every node gives the whole cluster's. */
import { setTimeout as sleep } from "node:timers/promises";
import { Gauge, Registry } from "prom-client";
import type { Services } from "../operations/calls/operation.js";
import { listLimits } from "../operations/limits/list.js";

/** Anyone who may schedule work may name a limit, so only the busiest get series. */
const LIMITS_NAMED = 200;
/** A scrape is most needed when the store is in trouble, so past this it goes without these gauges. */
const LONGEST_READ = 2000;

export async function collectLimitMetrics({ db, now }: Services): Promise<Registry> {
  const registry = new Registry();
  const read = listLimits(db, now(), "totals").catch(() => undefined);
  const { items = [] } = (await Promise.race([read, sleep(LONGEST_READ, undefined, { ref: false })])) ?? {};
  if (items.length === 0) return registry;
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
  return registry;
}
