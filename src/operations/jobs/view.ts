import { z } from "zod";
import { jsonSchema } from "../../model/fields.js";
import { jobFields, jobSchema } from "../../model/job.js";
import { parseStored } from "../../model/json.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import {
  calendarsLimitingJitter,
  definitionOf,
  jitterOf,
  type NamedTrigger,
  type StoredJob,
} from "../../store/jobs/definitions.js";
import { keyOf } from "../../store/jobs/rows.js";
import { readSavedState } from "../../store/jobs/states.js";
import { PAUSED_BY, type PauseScope, readTriggers, spentDelays } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";

const SCOPES = Object.keys(PAUSED_BY) as PauseScope[];

export const triggerStatusSchema = z
  .object({
    name: z.string(),
    state: z
      .enum(["scheduled", "waiting", "paused", "completed", "broken"])
      .describe("`waiting`: for a run to end, or for the jobs that it depends on"),
    nextFireAt: timeSchema.nullable().describe("Jitter included; in the past while a fire is held up"),
    lastFireAt: timeSchema.nullable(),
    pausedBy: z.array(z.enum(SCOPES)),
    error: z.string().optional(),
  })
  .meta({ id: "TriggerStatus" });

const statusSchema = z.object({
  paused: z.boolean().describe("By a pause of the job, its group or everything"),
  nextFireAt: timeSchema.nullable().describe("The earliest of its triggers' next fires"),
  triggers: z.array(triggerStatusSchema).describe("Where each trigger stands"),
  source: z.string().nullable().describe("Who put it; null if by hand"),
  orphaned: z.literal(true).optional().describe("No executor in its pool has its task any more"),
  version: z.int().describe("Rises with each change of its definition"),
  state: jsonSchema.optional().describe("What its last run saved; only `get` gives it"),
  createdAt: timeSchema.describe("When it was first put"),
  updatedAt: timeSchema.describe("When it was last changed"),
  error: z.string().optional().describe("What is wrong with the stored job, if anything"),
});

/** A job's definition, which can be put again as it is, and its status. */
export type Job = StoredJob & { status: z.output<typeof statusSchema> };
export type TriggerStatus = z.output<typeof triggerStatusSchema>;

export const jobViewSchema = z.object({ ...jobFields, status: statusSchema }).meta({ id: "Job" }) as z.ZodType<Job>;

function viewTrigger(
  job: JobRow,
  row: TriggerRow,
  trigger: NamedTrigger | undefined,
  ended: boolean,
  calendars: Calendars,
): TriggerStatus {
  const error = row.error
    ? ((parseStored(row.error) as string | undefined) ?? row.error)
    : trigger
      ? undefined
      : "its definition is unreadable";
  const waits = trigger?.dependsOn ?? (trigger?.delay && !ended);
  const idle = row.next_at !== null ? "scheduled" : waits ? "waiting" : "completed";
  return {
    name: row.name,
    state: error ? "broken" : row.paused && idle !== "completed" ? "paused" : idle,
    nextFireAt:
      !error && row.next_at !== null ? isoTime(jitterOf(keyOf(job), trigger!, calendars).startOf(row.next_at)) : null,
    lastFireAt: row.ordinal > 0 ? isoTime(row.last_at) : null,
    pausedBy: SCOPES.filter((scope) => row.paused & PAUSED_BY[scope]),
    ...(error && { error }),
  };
}

export async function viewJobs(session: Session, rows: JobRow[]): Promise<Job[]> {
  const triggerRows = await readTriggers(
    session,
    rows.map((row) => row.id),
  );
  const views: Job[] = [];
  const definitions = rows.map(definitionOf);
  const calendars = await readCalendars(
    session,
    calendarsLimitingJitter(definitions.flatMap((each) => each?.triggers ?? [])),
  );
  for (const [index, row] of rows.entries()) {
    const definition = definitions[index];
    const named = new Map(definition?.triggers.map((trigger, i) => [trigger.name, { trigger, i }]));
    const own = (triggerRows.get(row.id) ?? []).sort(
      (a, b) => (named.get(a.name)?.i ?? 0) - (named.get(b.name)?.i ?? 0),
    );
    const spent = await spentDelays(session, definition, own);
    const triggers = own.map((each) =>
      viewTrigger(row, each, named.get(each.name)?.trigger, spent.includes(each), calendars),
    );
    const upcoming = triggers.filter((each) => each.state === "scheduled").map((each) => each.nextFireAt!);
    views.push({
      ...(definition ?? { ...jobSchema.parse({ ...keyOf(row), executor: row.pool }), triggers: [] }),
      status: {
        paused: Boolean(row.paused) || own.some((each) => each.paused & ~PAUSED_BY.trigger),
        nextFireAt: upcoming.sort()[0] ?? null,
        triggers,
        source: row.source,
        version: row.version,
        createdAt: isoTime(row.created_at),
        updatedAt: isoTime(row.updated_at),
        ...(!definition && { error: "its stored definition is unreadable; put the job again" }),
      },
    });
  }
  return views;
}

export async function viewJob(session: Session, row: JobRow): Promise<Job> {
  const [job] = await viewJobs(session, [row]);
  const saved = await readSavedState(session, row.id);
  if (saved) job!.status.state = parseStored(saved);
  return job!;
}
