/** The tables as the latest migration leaves them. */
import type * as latest from "./migrations/001-initial.js";
import type { RowOf } from "./table.js";

export * from "./migrations/001-initial.js";

export type JobRow = RowOf<typeof latest.jobs>;
export type TriggerRow = RowOf<typeof latest.triggers>;
export type OpenRunRow = RowOf<typeof latest.openRuns>;
export type FinishedRunRow = RowOf<typeof latest.runs>;
export type NodeRow = RowOf<typeof latest.nodes>;
export type ShardRow = RowOf<typeof latest.shards>;
export type ExecutorRow = RowOf<typeof latest.executors>;
export type CounterRow = RowOf<typeof latest.counters>;
export type AlertRow = RowOf<typeof latest.alerts>;
export type WatchRow = RowOf<typeof latest.alertWatches>;
export type DestinationRow = RowOf<typeof latest.alertDestinations>;
export type DeliveryRow = RowOf<typeof latest.alertDeliveries>;
