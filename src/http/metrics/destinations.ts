/** Alerts cannot tell that they are not arriving, so a gauge does. It is read from the store, and the same on every node. */
import { Gauge, type Registry } from "prom-client";
import { statusOf } from "../../alerts/destination-status.js";
import type { StoredDestination } from "../../alerts/stored-destinations.js";

export function collectDestinations(registry: Registry, destinations: StoredDestination[], now: number): void {
  const failing = new Gauge({
    name: "carillon_alert_destination_failing",
    help: "Whether the latest attempt to send to an alert destination failed",
    labelNames: ["destination"],
    registers: [registry],
  });
  for (const each of destinations)
    failing.set({ destination: each.name }, Number(statusOf(each, now).state === "failing"));
}
