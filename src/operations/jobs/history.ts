/**
 * A job's history of changes, merged from two lists that are each in order: its stored versions, and the audit entries
 * that concern it. A version that a bulk write made has no entry of its own, and an old entry outlives its version.
 */
import { z } from "zod";
import { fieldChangesSchema } from "../../model/field-change.js";
import { jobKeySchema } from "../../model/fields.js";
import { parseStored } from "../../model/json.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { definitionOf } from "../../store/jobs/definitions.js";
import { findJob, requireJob } from "../../store/jobs/rows.js";
import { PAUSED_BY, type PauseScope } from "../../store/jobs/triggers.js";
import { type DatedVersion, listVersions, readVersionBounds } from "../../store/jobs/versions.js";
import { type AuditRow, listAuditRowsOfJob, readGroupAuditRowsAt } from "../../store/security/audit.js";
import type { Session } from "../../store/session.js";
import type { JobRow } from "../../store/tables.js";
import { operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { type Edit, EDITS, type GroupDetail, type JobDetail } from "../definitions/audit-entries.js";
import { compareJobs } from "../definitions/compare.js";
import { type JobRef, keyFrom, ownGroup } from "./ref.js";

const SCOPE_OF_AREA: Record<string, PauseScope> = { triggers: "trigger", jobs: "job", groups: "group", cluster: "all" };

const entrySchema = z
  .object({
    at: timeSchema,
    actor: z.string().nullable().describe("Null if the audit log does not say"),
    operation: z.string().nullable(),
    event: z.enum([...EDITS, "paused", "resumed"]),
    version: z.int().nullable().describe("The version that it made, if it made one"),
    restorable: z.boolean().describe("Whether that is a past version whose definition is still stored"),
    restored: z.int().optional().describe("The version that it restored"),
    bulk: z.literal(true).optional().describe("It was part of a write of many jobs"),
    scope: z
      .enum(Object.keys(PAUSED_BY) as PauseScope[])
      .optional()
      .describe("What was paused or resumed"),
    trigger: z.string().optional(),
    ...fieldChangesSchema.shape,
  })
  .meta({ id: "JobHistoryEntry" });

export type JobHistoryEntry = z.output<typeof entrySchema>;

/** What is still to be listed: the versions below the one number, and the audit entries below the other. */
const placeSchema = z.tuple([z.int(), z.int()]);
type Place = z.output<typeof placeSchema>;

/** `id` is that of its audit entry, or 0 if none is known. */
interface Listed {
  id: number;
  time: number;
  entry: JobHistoryEntry;
}

function fromAuditRow({ id, made_at: time, actor, operation: name, detail }: AuditRow): Listed {
  const { job: edit, version, ...rest } = (parseStored(detail) ?? {}) as Partial<JobDetail> & { trigger?: string };
  const [area, verb] = name.split(".");
  const what: Pick<JobHistoryEntry, "event" | "version" | "scope"> = edit
    ? { event: edit, version: edit === "taken-over" ? null : version! }
    : { event: verb === "pause" ? "paused" : "resumed", version: null, scope: SCOPE_OF_AREA[area!]! };
  return { id, time, entry: { at: isoTime(time), actor, operation: name, ...what, restorable: false, ...rest } };
}

function fromVersion(job: JobRow, own: DatedVersion, previous: DatedVersion | undefined, bulk: AuditRow[]): Listed {
  const { version, time } = own;
  const [before, after] = [previous && definitionOf(previous), definitionOf(own)];
  const isFirst = previous ? previous.definition === null : version === 1 || time === job.created_at;
  const event: Edit = own.definition === null ? "deleted" : isFirst ? "created" : "updated";
  const writes = bulk.filter((row) => row.made_at === time && (parseStored(row.detail) as GroupDetail | null)?.[event]);
  // Of two bulk writes to one group in the same millisecond, there is no telling which had this job.
  const [write] = new Set(writes.map((row) => `${row.operation} ${row.actor}`)).size === 1 ? writes : [];
  const entry: JobHistoryEntry = {
    at: isoTime(time),
    actor: write?.actor ?? null,
    operation: write?.operation ?? null,
    event,
    version,
    restorable: after !== undefined && version < job.version,
    ...(writes.length > 0 && { bulk: true }),
    ...(before && after && compareJobs({ definition: before }, { definition: after })),
  };
  return { id: write?.id ?? 0, time, entry };
}

async function readVersions(db: Session, job: JobRow, below: number, limit: number): Promise<Listed[]> {
  // One more, to compare the last with.
  const stored = await listVersions(db, job, { after: below, limit: limit + 1 });
  const bulk = await readGroupAuditRowsAt(
    db,
    job.job_group,
    stored.map(({ time }) => time),
  );
  return stored.slice(0, limit).map((own, i) => fromVersion(job, own, stored[i + 1], bulk));
}

/** An earlier job of the same name, whose row has been forgotten, counted its versions from 1 too. */
const isEntryOf = (logged: Listed, stored: Listed): boolean =>
  logged.entry.version === stored.entry.version && logged.time >= stored.time;

function isLater(stored: Listed, logged: Listed): boolean {
  if (logged.entry.version !== null) return stored.entry.version! >= logged.entry.version;
  return (stored.time - logged.time || stored.id - logged.id) > 0;
}

/** Both lists are latest first, and are used up. The history ends with version 1. */
function merge(versions: Listed[], log: Listed[], [version, id]: Place): { entry: JobHistoryEntry; place: Place }[] {
  const merged = [];
  while (version > 1 && versions.length + log.length > 0) {
    const [stored, logged] = [versions[0], log[0]];
    let entry: JobHistoryEntry;
    if (stored && (!logged || (!log.some((each) => isEntryOf(each, stored)) && isLater(stored, logged)))) {
      entry = versions.shift()!.entry;
    } else {
      ({ id, entry } = log.shift()!);
      if (stored && isEntryOf(logged!, stored)) {
        const { bulk: _bulk, ...known } = versions.shift()!.entry;
        entry = { ...known, ...entry, restorable: known.restorable };
      }
    }
    if (entry.version !== null && entry.version >= version) continue;
    version = entry.version ?? version;
    merged.push({ entry, place: [version, id] satisfies Place });
  }
  return merged;
}

const pageInput = z.strictObject(pageFields);

export const jobHistory = operation({
  summary:
    "List a job's versions, with what each changed, and the pauses that held it, latest first. It may be deleted.",
  role: "viewer",
  route: "GET /jobs/:group/:name/history",
  input: jobKeySchema.extend(pageFields),
  output: pageSchema(entrySchema),
  scope: ownGroup,
  args: (job: JobRef, page?: z.input<typeof pageInput>) => ({ ...keyFrom(job), ...page }),
  async handler({ limit, cursor, ...key }, { db }) {
    const job = (await findJob(db, key)) ?? (await requireJob(db, key));
    const place = readCursor(cursor, placeSchema) ?? [job.version + 1, Number.MAX_SAFE_INTEGER];
    const versions = await readVersions(db, job, place[0], limit + 1);
    const { began } = await readVersionBounds(db, job.id, 0);
    const life = {
      from: Math.min(began ?? Infinity, job.created_at),
      until: job.definition ? undefined : job.updated_at,
    };
    const log = await listAuditRowsOfJob(db, key, life, { after: place[1], limit: limit + 2 });
    const [page, next] = cutPage(merge(versions, log.map(fromAuditRow), place), limit, (each) => each.place);
    return { items: page.map(({ entry }) => entry), cursor: next };
  },
});
