/**
 * The tables as the latest migration leaves them. One that several migrations have extended is the sum of their
 * versions: `extend(first.jobs, second.jobs)`. A test compares these with what the migrations make of each database.
 */
import * as initial from "./migrations/001-initial.js";
import * as fired from "./migrations/007-fired-instants.js";
import type { RunState } from "../model/run.js";
import * as tokenPools from "./migrations/004-token-pools.js";
import * as historyCounts from "./migrations/005-history-counts.js";
import * as firingMarks from "./migrations/008-firing-marks.js";
import * as lanes from "./migrations/009-lanes.js";
import * as waitingRecipients from "./migrations/010-waiting-recipients.js";
import * as logs from "./migrations/012-run-logs.js";
import * as hostsAndLabels from "./migrations/013-hosts-and-labels.js";
import * as steps from "./migrations/014-steps.js";
import * as limits from "./migrations/015-limits.js";
import * as signOn from "./migrations/016-sessions.js";
import * as owners from "./migrations/017-owners.js";
import * as lostProcesses from "./migrations/018-lost-processes.js";
import * as destinationStatus from "./migrations/019-destination-status.js";
import * as journaling from "./migrations/020-journal.js";
import type { RowOf } from "./table.js";

export const settings = initial.settings;

export const nodes = initial.nodes;
export type NodeRow = RowOf<typeof nodes>;

export const lostNodes = lostProcesses.lostNodes;

export const leases = initial.leases;

export const shards = firingMarks.shards;
export type ShardRow = RowOf<typeof shards>;

export const executors = lostProcesses.executors;
export type ExecutorRow = RowOf<typeof executors>;

export const changes = initial.changes;

export const mail = initial.mail;

export const jobs = owners.jobs;
export type JobRow = RowOf<typeof jobs>;

export const jobVersions = initial.jobVersions;

export const jobStates = firingMarks.jobStates;

export const triggers = firingMarks.triggers;
export type TriggerRow = RowOf<typeof triggers>;

export const dependencies = initial.dependencies;

export const firedInstants = fired.firedInstants;

export const keptVerdicts = fired.keptVerdicts;

export const calendars = owners.calendars;

export const pausedGroups = initial.pausedGroups;

export const openRuns = lanes.openRuns;
export type OpenRunRow = RowOf<typeof openRuns> & { state: RunState };

export const runs = initial.runs;
export type FinishedRunRow = RowOf<typeof runs> & { state: RunState };

export const journal = journaling.journal;
export type JournalRow = RowOf<typeof journal>;
export const runLogs = logs.runLogs;
export type LogChunk = RowOf<typeof runLogs>;

export const runSteps = steps.runSteps;
export type StepRow = RowOf<typeof runSteps>;

export const stepChildren = steps.stepChildren;
export type ChildRow = RowOf<typeof stepChildren>;

export const runKeys = limits.runKeys;

export const limitBuckets = limits.limitBuckets;
export type BucketRow = RowOf<typeof limitBuckets>;

export const limitOverrides = limits.limitOverrides;

export const taskLimits = limits.taskLimits;

export const counters = historyCounts.counters;
export type CounterRow = RowOf<typeof counters>;

export const uptimes = initial.uptimes;

export const backfills = initial.backfills;

export const backfillPages = initial.backfillPages;

export const audit = initial.audit;

export const tokens = tokenPools.tokens;

export const sessions = signOn.sessions;

export const alertNotes = initial.alertNotes;

export const alerts = hostsAndLabels.alerts;
export type AlertRow = RowOf<typeof alerts>;

export const alertWatches = initial.alertWatches;
export type WatchRow = RowOf<typeof alertWatches>;

export const alertDestinations = destinationStatus.alertDestinations;
export type DestinationRow = RowOf<typeof alertDestinations>;

export const alertDeliveries = waitingRecipients.alertDeliveries;
export type DeliveryRow = RowOf<typeof alertDeliveries>;
