/** What a put or a deletion does to one job's row, and whether the job's owner allows it. No I/O. */
import { isDeepStrictEqual } from "node:util";
import { invalidInput, type Issue } from "../../model/errors.js";
import type { JobKey } from "../../model/fields.js";
import { hashText, SHARDS } from "../../model/ids.js";
import type { ParsedJob } from "../../model/job.js";
import { jobLabel } from "../../model/job-label.js";
import { LIMITS } from "../../model/limits.js";
import { calendarNames, definitionOf, type StoredJob } from "../../store/jobs/definitions.js";
import { keyText } from "../../store/jobs/rows.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import { declaredOf, followsCode } from "./declared.js";
import { newOwnerOfUnchanged, requireVersion, whyKept } from "./ownership.js";
import type { PlannedTriggers } from "./plan-triggers.js";
import type { DefinitionsRequest, PlanOptions } from "./request.js";
import { nameTriggers } from "./trigger-names.js";

export const OUTCOMES = ["created", "updated", "unchanged", "kept", "deleted"] as const;

export type Outcome = (typeof OUTCOMES)[number];

export interface JobPlan {
  outcome: Outcome;
  /** For `kept`: why the stored job was left as it is. */
  reason?: string;
  old: JobRow | undefined;
  /** The same object as `old` if there is nothing to write. */
  row: JobRow;
  /** The definition before and after the write. Both are undefined if its definition and triggers are left alone. */
  before: StoredJob | undefined;
  after: StoredJob | undefined;
  initial?: ParsedJob["initial"];
  path: Issue["path"];
  oldTriggers?: TriggerRow[];
  /** Set if the job's triggers are to be rewritten. */
  triggers?: PlannedTriggers;
}

/** Whether it creates, updates or deletes its job. */
export const isEdit = ({ old, row }: JobPlan): boolean => row.version !== old?.version;

function sameDefinition(text: string, before: StoredJob | undefined): boolean {
  const unordered = (job: StoredJob): object => ({ ...job, triggers: new Map(job.triggers.map((t) => [t.name, t])) });
  return before !== undefined && isDeepStrictEqual(unordered(before), unordered(JSON.parse(text) as StoredJob));
}

/** The row of a job that has yet to be put. */
export function blankRow(key: JobKey, number: number, now: number): JobRow {
  return {
    job_group: key.group,
    name: key.name,
    id: number * SHARDS + (hashText(keyText(key)) % SHARDS),
    version: 0,
    definition: null,
    pool: "",
    task: "",
    paused: 0,
    source: null,
    taken_from: null,
    declared: null,
    calendars: null,
    last_trigger: 0,
    created_at: now,
    updated_at: now,
  };
}

/** `index` is the job's place in the request. */
export function planJob(
  request: DefinitionsRequest,
  { initial, ...given }: ParsedJob,
  index: number,
  old: JobRow | undefined,
  options: PlanOptions,
): JobPlan {
  const path = request.pathOf?.(index) ?? ["jobs", index];
  const after: StoredJob = { ...given, triggers: nameTriggers(given.triggers, [...path, "triggers"]) };
  const definition = JSON.stringify(after);
  if (Buffer.byteLength(definition) > LIMITS.definition) {
    throw invalidInput([{ path, message: `the job's definition is over the limit of ${LIMITS.definition} bytes` }]);
  }

  const exists = Boolean(old?.definition);
  if (request.ifVersion !== undefined) requireVersion(jobLabel(after), exists ? old!.version : 0, request.ifVersion);
  const identical = definition === old?.definition;
  const before = old && !identical ? definitionOf(old) : undefined;
  const declaration = request.declarations?.[index];
  const declared = declaration ? JSON.stringify(declaration) : (old?.declared ?? null);
  const last = declaredOf(old);
  // The next declaration takes a declared job even from another pool, and anyone may take one that is no longer declared.
  const isFree = exists && followsCode(old!) && (declaration !== undefined || last!.hash === null);
  // 0.1.0 stored its default for `recover`. The code that declared the job has not changed if that is all that differs.
  const isFrom010 = declaration !== undefined && last !== undefined && last.hash === undefined;
  const isSame =
    identical ||
    sameDefinition(definition, before) ||
    (isFrom010 && sameDefinition(JSON.stringify({ recover: false, ...after }), before));
  const leave = (outcome: Outcome, row: JobRow, reason?: string): JobPlan => ({
    outcome,
    reason,
    old,
    row,
    before: undefined,
    after: undefined,
    path,
  });

  if (exists && isSame) {
    const owner = newOwnerOfUnchanged(old!, request, isFree);
    return leave("unchanged", !owner && declared === old!.declared ? old! : { ...old!, ...owner, declared });
  }
  if (exists && request.ifAbsent) return leave("kept", old!, "it exists");
  if (!exists && declaration && !request.prune && (isFrom010 || [null, last?.hash].includes(declaration.hash))) {
    return leave("kept", { ...old!, declared }, "it was deleted by hand; to bring it back, change the task's revision");
  }
  const reason = exists && !isFree ? whyKept(jobLabel(after), old!, request) : undefined;
  if (reason) return leave("kept", old!, reason);

  const base = old ?? blankRow(after, options.firstNumber + index, options.now);
  const calendars = calendarNames(after.triggers);
  const row: JobRow = {
    ...base,
    version: base.version + 1,
    definition,
    pool: after.executor,
    task: after.task ?? after.name,
    paused: exists ? base.paused : Number(initial?.paused ?? false),
    source: request.source ?? null,
    taken_from: null,
    declared,
    calendars: calendars.length > 0 ? JSON.stringify(calendars) : null,
    created_at: exists ? base.created_at : options.now,
    updated_at: options.now,
  };
  return {
    outcome: exists ? "updated" : "created",
    old,
    row,
    before,
    after,
    initial: exists ? undefined : initial,
    path,
  };
}

export function planDeletion(old: JobRow, now: number): JobPlan {
  const row = {
    ...old,
    version: old.version + 1,
    definition: null,
    source: null,
    taken_from: null,
    calendars: null,
    paused: 0,
    updated_at: now,
  };
  return { outcome: "deleted", old, row, before: definitionOf(old), after: undefined, path: [] };
}
