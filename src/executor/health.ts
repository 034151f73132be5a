import type { Registry } from "prom-client";
import { listen, type Listener } from "../runtime/listener.js";
import type { Executor } from "./executor.js";

export interface HealthOptions {
  address: string;
  pool: string;
  executor: Executor;
  /** Undefined when it is ready for work. */
  whyUnready(): string | undefined;
  /** How many nodes it knows of and cannot reach. */
  unreachable(): number;
}

/** Serves probes and metrics. They need no token, so they hold counts and nothing of any job. */
export async function serveHealth(options: HealthOptions): Promise<Listener> {
  const metrics = await createMetrics(options);
  const answer = async (path: string | undefined): Promise<[status: number, body: string, type?: string]> => {
    if (path === "/metrics") return [200, await metrics.metrics(), metrics.contentType];
    if (path === "/health/live") return [200, "live\n"];
    if (path !== "/health/ready") return [404, "Try /health/live, /health/ready or /metrics\n"];
    const reason = options.whyUnready();
    return reason ? [503, `${reason}\n`] : [200, "ready\n"];
  };
  const listener = await listen({ address: options.address });
  listener.server.on("request", (request, response) => {
    answer(request.url?.split("?")[0]).then(
      ([status, body, type = "text/plain"]) => response.writeHead(status, { "content-type": type }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  return listener;
}

async function createMetrics(options: HealthOptions): Promise<Registry> {
  const { Counter, Gauge, Registry } = await import("prom-client");
  const { executor, pool } = options;
  const registry = new Registry();
  registry.setDefaultLabels({ pool });
  const gauge = (name: string, help: string, read: () => number): void => {
    const collect = (): void => metric.set(read());
    const metric = new Gauge({ name: `carillon_executor_${name}`, help, registers: [registry], collect });
  };
  gauge("running", "Attempts that are running", () => executor.load().running);
  gauge("queued", "Dispatches that wait for a slot", () => executor.load().queued);
  gauge("unacknowledged", "Results that no node has stored yet", () => executor.load().unacknowledged);
  gauge("linked_nodes", "Nodes that it has a link to", () => executor.nodes);
  gauge("unreachable_nodes", "Addresses of nodes that it cannot reach", () => options.unreachable());
  const attempts = new Counter({
    name: "carillon_executor_attempts_total",
    help: "Attempts that have ended",
    registers: [registry],
    collect: (): void => {
      attempts.reset();
      attempts.inc(executor.ended);
    },
  });
  return registry;
}
