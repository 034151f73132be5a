/** The first schema. Once released it never changes: a later migration exports the altered table in its place. */
import { randomUUID } from "node:crypto";
import { SHARDS } from "../../model/ids.js";
import type { Session } from "../session.js";
import { type Table, table } from "../table.js";

/** Single values by name. */
export const settings = table({
  name: "settings",
  columns: { name: "id", amount: "bigint?", content: "text?" },
  key: ["name"],
});

export const nodes = table({
  name: "nodes",
  columns: {
    id: "id",
    label: "name",
    address: "name?",
    standby: "int",
    started_at: "bigint",
    beat: "bigint",
    beat_at: "bigint",
    report: "text",
  },
  key: ["id"],
  churn: "updates",
});

/**
 * A node's right to write to its shards. Each of its transactions locks this one row, and a takeover deletes it first.
 * It is apart from the node's row so that a long transaction cannot hold up a heartbeat.
 */
export const leases = table({
  name: "leases",
  columns: { node: "id", term: "int" },
  key: ["node"],
  churn: "updates",
});

export const shards = table({
  name: "shards",
  columns: { id: "int", owner: "id?", epoch: "int" },
  key: ["id"],
  churn: "updates",
});

export const executors = table({
  name: "executors",
  columns: {
    id: "id",
    pool: "name",
    label: "name",
    address: "name?",
    concurrency: "int",
    tasks: "text",
    linked_at: "bigint",
  },
  key: ["id"],
});

/** News for a shard's owner, which deletes each row as it acts on it. */
export const changes = table({
  name: "changes",
  columns: { id: "serial", shard: "int", body: "text" },
  key: ["id"],
  churn: "turnover",
});

/** Carries a link between two nodes, for executors that live inside a node's process. */
export const mail = table({
  name: "mail",
  columns: { id: "serial", recipient: "id", sender: "id", link: "id", body: "text?" },
  key: ["id"],
  churn: "turnover",
});

/** A deleted job keeps its row, with no definition, for as long as it has history. */
export const jobs = table({
  name: "jobs",
  columns: {
    job_group: "name",
    name: "name",
    id: "bigint",
    version: "int",
    definition: "text?",
    pool: "name",
    task: "name",
    paused: "int",
    source: "name?",
    /** Hashes of the definitions that executors have declared. */
    declared: "text?",
    /** The names of the stored calendars that it uses. */
    calendars: "text?",
    /** The last trigger number given out. */
    last_trigger: "int",
    created_at: "bigint",
    updated_at: "bigint",
  },
  key: ["job_group", "name"],
  indexes: { by_id: ["id"], by_source: ["source"] },
});

/** Definitions that have been replaced or deleted, and when each was in force. */
export const jobVersions = table({
  name: "job_versions",
  columns: {
    job_id: "bigint",
    version: "int",
    from_at: "bigint",
    until_at: "bigint",
    definition: "text",
    triggers: "text",
  },
  key: ["job_id", "version"],
  indexes: { by_age: ["until_at"] },
});

/** What only the shard's owner writes about a job. */
export const jobStates = table({
  name: "job_states",
  columns: { job_id: "bigint", state: "text?", pruned_before: "bigint?" },
  key: ["job_id"],
  churn: "updates",
});

/**
 * Where each trigger stands; its definition is in its job's. `next_at` has no index, so that a fire updates the row
 * in place. `wake_at` is a lower bound on it, by which owners find the near future, and moves only in long strides.
 */
export const triggers = table({
  name: "triggers",
  columns: {
    job_id: "bigint",
    number: "int",
    name: "name",
    /** Raised by every write that is not a fire. */
    version: "int",
    /** Raised by every fire. */
    ordinal: "bigint",
    next_at: "bigint?",
    last_at: "bigint?",
    wake_at: "bigint?",
    anchor: "bigint",
    restart: "text?",
    /** A bit for each scope that pauses it. */
    paused: "int",
    resumed_at: "bigint?",
    error: "text?",
  },
  key: ["job_id", "number"],
  indexes: { by_wake: ["wake_at", "job_id"] },
  churn: "updates",
});

/** Which jobs have a `dependsOn` trigger that names this one. */
export const dependencies = table({
  name: "dependencies",
  columns: { job_id: "bigint", upstream_id: "bigint" },
  key: ["job_id", "upstream_id"],
  indexes: { by_upstream: ["upstream_id"] },
});

export const calendars = table({
  name: "calendars",
  columns: { name: "name", definition: "text", updated_at: "bigint" },
  key: ["name"],
});

/** The empty name stands for everything. */
export const pausedGroups = table({
  name: "paused_groups",
  columns: { job_group: "name", paused_at: "bigint" },
  key: ["job_group"],
});

const runColumns = {
  id: "id",
  job_group: "name",
  job_name: "name?",
  trigger_name: "name?",
  pool: "name",
  task: "name",
  state: "id",
  scheduled_at: "bigint",
  started_at: "bigint?",
  attempt: "int",
  executor: "id?",
  fence: "bigint?",
  detail: "text?",
  log: "text?",
} as const;

/** Unfinished runs, kept apart so that no hot query meets history. `wake_at` is 0 for those that adoption must see. */
export const openRuns = table({
  name: "open_runs",
  columns: { ...runColumns, shard: "int", wake_at: "bigint", cancelled: "int" },
  key: ["id"],
  indexes: { by_wake: ["wake_at", "id"] },
  churn: "turnover",
});

/** Finished runs. An id starts with its job and its instant, so the key also serves a job's history in order. */
export const runs = table({
  name: "runs",
  columns: { ...runColumns, finished_at: "bigint" },
  key: ["id"],
  indexes: {
    by_state: ["state", "finished_at"],
    by_group: ["job_group", "state", "finished_at"],
    by_pool: ["pool", "state", "finished_at"],
  },
});

/** Idempotency keys, by a hash of group and key. `expires_at` is set when the run finishes. */
export const runKeys = table({
  name: "run_keys",
  columns: { hash: "id", run_id: "id", expires_at: "bigint?" },
  key: ["hash"],
  indexes: { by_expiry: ["expires_at"] },
});

/** Totals of finished runs. Each node adds to rows of its own, so none waits for another. */
export const counters = table({
  name: "counters",
  columns: {
    minute_at: "bigint",
    node: "id",
    pool: "name",
    succeeded: "bigint",
    failed: "bigint",
    missed: "bigint",
    started: "bigint",
    lateness_sum: "bigint",
    lateness_max: "bigint",
    duration_sum: "bigint",
  },
  key: ["minute_at", "node", "pool"],
  churn: "updates",
});

/** When each node was in touch with the store, and whether it was then firing. */
export const uptimes = table({
  name: "uptimes",
  columns: { node: "id", number: "int", active: "int", from_at: "bigint", until_at: "bigint" },
  key: ["node", "number"],
  churn: "updates",
});

export const backfills = table({
  name: "backfills",
  columns: {
    id: "id",
    job_group: "name",
    job_name: "name",
    state: "id",
    total: "int",
    plan: "text",
    progress: "text",
    created_at: "bigint",
    finished_at: "bigint?",
  },
  key: ["id"],
  indexes: { by_job: ["job_group", "job_name"] },
  churn: "updates",
});

/** The instants that a running backfill has to run, settled when it started. */
export const backfillPages = table({
  name: "backfill_pages",
  columns: { backfill_id: "id", page: "int", made_at: "bigint", slots: "text" },
  key: ["backfill_id", "page"],
});

export const audit = table({
  name: "audit",
  columns: {
    id: "serial",
    made_at: "bigint",
    actor: "name",
    operation: "id",
    job_group: "name?",
    target: "name?",
    detail: "text?",
  },
  key: ["id"],
  indexes: { by_target: ["target", "id"], by_age: ["made_at"] },
});

/** API tokens, by the hash of their secret. A revoked one keeps its row, so that it cannot be seeded again. */
export const tokens = table({
  name: "tokens",
  columns: {
    hash: "id",
    id: "id",
    name: "name",
    role: "id",
    job_groups: "text?",
    created_by: "name",
    created_at: "bigint",
    expires_at: "bigint?",
    revoked_at: "bigint?",
  },
  key: ["hash"],
});

/** Facts on their way to becoming alerts. Any transaction may add a row; the node that folds them deletes it. */
export const alertNotes = table({
  name: "alert_notes",
  columns: { id: "serial", total: "int", body: "text" },
  key: ["id"],
  churn: "turnover",
});

/** Open alerts, and recovered ones until that is announced. `due_at` is when it is, or when the alert lapses. */
export const alerts = table({
  name: "alerts",
  columns: {
    subject: "id",
    kind: "id",
    job_id: "bigint?",
    job_group: "name",
    job_name: "name?",
    pool: "name",
    task: "name",
    run_id: "id?",
    message: "text",
    total: "bigint",
    opened_at: "bigint",
    last_at: "bigint",
    told_at: "bigint",
    recovered_at: "bigint?",
    due_at: "bigint?",
  },
  key: ["subject", "kind"],
  indexes: { by_due: ["due_at"], by_kind: ["kind"], by_age: ["opened_at", "subject", "kind"] },
  churn: "updates",
});

/** One row for each unpaused job with a `succeedWithin`. `due_at` is null once it is overdue. */
export const alertWatches = table({
  name: "alert_watches",
  columns: { job_id: "bigint", allowed: "bigint", since_at: "bigint", due_at: "bigint?" },
  key: ["job_id"],
  indexes: { by_due: ["due_at"] },
  churn: "updates",
});

/** `definition` holds secrets. Only a heartbeat has a `due_at`. */
export const alertDestinations = table({
  name: "alert_destinations",
  columns: { name: "name", definition: "text", updated_at: "bigint", due_at: "bigint?" },
  key: ["name"],
});

/** Messages. One gathers news until `sealed_at`, and never changes after. `due_at` is null once it has ended. */
export const alertDeliveries = table({
  name: "alert_deliveries",
  columns: {
    id: "id",
    destination: "name",
    state: "id",
    digest: "text",
    attempts: "int",
    error: "text?",
    created_at: "bigint",
    sealed_at: "bigint?",
    tried_at: "bigint?",
    due_at: "bigint?",
  },
  key: ["id"],
  indexes: { by_due: ["due_at"], by_destination: ["destination", "id"] },
});

export const tables: Table[] = [
  settings,
  nodes,
  leases,
  shards,
  executors,
  changes,
  mail,
  jobs,
  jobVersions,
  jobStates,
  triggers,
  dependencies,
  calendars,
  pausedGroups,
  openRuns,
  runs,
  runKeys,
  counters,
  alertNotes,
  alerts,
  alertWatches,
  alertDestinations,
  alertDeliveries,
  uptimes,
  backfills,
  backfillPages,
  audit,
  tokens,
];

export async function fill(tx: Session): Promise<void> {
  const rows = Array.from({ length: SHARDS }, (_, id) => ({ id, owner: null, epoch: 0 }));
  await tx.insert(shards, rows, {});
  await tx.insert(
    settings,
    [
      { name: "store-id", amount: null, content: JSON.stringify(randomUUID()) },
      // Ids below SHARDS stand for the one-off work of each shard.
      { name: "next-job", amount: 1, content: null },
      { name: "alerts-lock", amount: null, content: null },
      { name: "definitions-lock", amount: null, content: null },
    ],
    {},
  );
}
