import { z } from "zod";
import { type Calendar, calendarSchema } from "../../model/calendar.js";
import { CarillonError } from "../../model/errors.js";
import { jobLabel, nameSchema } from "../../model/fields.js";
import { isoTime, timeSchema } from "../../model/run.js";
import {
  type CalendarRow,
  deleteCalendar,
  findCalendar,
  listCalendars,
  sourceOfCalendar,
} from "../../store/jobs/calendars.js";
import { lockDefinitions } from "../../store/jobs/lock.js";
import { keyOf, readJobsUsingCalendar } from "../../store/jobs/rows.js";
import { compileCalendar } from "../../time/calendar.js";
import { daysOfYear, formatDate, LAST_YEAR } from "../../time/civil.js";
import { lookup, operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { describeDeletedCalendar } from "../definitions/audit-entries.js";
import type { CalendarPlan } from "../definitions/plan-calendars.js";
import { OUTCOMES } from "../definitions/plan-job.js";
import { putGuards } from "../definitions/request.js";
import { writeDefinitions } from "../definitions/write.js";

const viewSchema = z.object({
  name: z.string(),
  definition: calendarSchema,
  version: z.int(),
  source: z.string().nullable().describe("Who put it; null if by hand"),
  updatedAt: timeSchema,
});

export const calendarOutcomeSchema = z.object({
  name: z.string(),
  outcome: z.enum(OUTCOMES),
  reason: z.string().optional().describe("Why the stored calendar was kept"),
});

export function calendarOutcomeOf({ row, outcome, reason }: CalendarPlan): z.output<typeof calendarOutcomeSchema> {
  return { name: row.name, outcome, ...(reason && { reason }) };
}

const putOptions = z.strictObject(putGuards);
const oneCalendar = { input: z.strictObject({ name: nameSchema }), args: (name: string) => ({ name }) };
const listInput = z.strictObject(pageFields);

function view(row: CalendarRow): z.output<typeof viewSchema> {
  return {
    name: row.name,
    definition: JSON.parse(row.definition) as Calendar,
    version: row.version,
    source: sourceOfCalendar(row),
    updatedAt: isoTime(row.updated_at),
  };
}

const missing = (name: string): CarillonError => new CarillonError("not-found", `there is no calendar "${name}"`);

export const calendars = {
  put: operation({
    summary: "Create or update a calendar, and re-plan the triggers that use it.",
    role: "operator",
    route: "PUT /calendars/:name",
    input: putOptions.extend({ name: nameSchema, definition: calendarSchema }),
    output: calendarOutcomeSchema,
    scope: "cluster",
    args: (name: string, definition: Calendar, options?: z.input<typeof putOptions>) => ({
      name,
      definition,
      ...options,
    }),
    async handler({ name, definition, force, ifVersion }, context) {
      const onConflict = force ? "force" : "refuse";
      const plan = await writeDefinitions(context, { calendars: { [name]: definition }, onConflict, ifVersion });
      return calendarOutcomeOf(plan.calendarPlans[0]!);
    },
  }),

  preview: operation({
    summary: "List the days of a year that a calendar would exclude. Nothing is stored.",
    role: "viewer",
    route: "POST /preview-calendar",
    input: z.strictObject({ definition: calendarSchema, year: z.int().min(1000).max(LAST_YEAR) }),
    output: z.object({
      excluded: z.array(z.iso.date()),
      partlyExcluded: z.array(z.iso.date()).describe("Days of which it excludes only some times"),
    }),
    scope: "any",
    args: (definition: Calendar, year: number) => ({ definition, year }),
    async handler({ definition, year }) {
      const { appliesOn, open } = compileCalendar(definition);
      const days = daysOfYear(year).filter(appliesOn).map(formatDate);
      return open.length === 0 ? { excluded: days, partlyExcluded: [] } : { excluded: [], partlyExcluded: days };
    },
  }),

  get: lookup({
    summary: "Read a calendar.",
    role: "viewer",
    route: "GET /calendars/:name",
    ...oneCalendar,
    output: viewSchema,
    scope: "any",
    async handler({ name }, { db }) {
      const row = await findCalendar(db, name);
      if (!row) throw missing(name);
      return view(row);
    },
  }),

  list: operation({
    summary: "List calendars, by name.",
    role: "viewer",
    route: "GET /calendars",
    input: listInput,
    output: pageSchema(viewSchema),
    scope: "any",
    args: (page?: z.input<typeof listInput>) => ({ ...page }),
    async handler({ limit, cursor }, { db }) {
      const rows = await listCalendars(db, { after: readCursor(cursor, nameSchema), limit: limit + 1 });
      const [page, next] = cutPage(rows, limit, (row) => row.name);
      return { items: page.map(view), cursor: next };
    },
  }),

  delete: operation({
    summary: "Delete a calendar that no trigger uses.",
    role: "operator",
    route: "DELETE /calendars/:name",
    ...oneCalendar,
    output: z.null(),
    scope: "cluster",
    async handler({ name }, context) {
      await context.write(async (tx) => {
        await lockDefinitions(tx, "exclusive");
        const [user, ...others] = await readJobsUsingCalendar(tx, name);
        if (user) {
          const more = others.length > 0 ? ` and ${others.length} more` : "";
          throw new CarillonError(
            "conflict",
            `cannot delete the calendar "${name}": it is used by ${jobLabel(keyOf(user))}${more}`,
          );
        }
        const row = await findCalendar(tx, name);
        if (!row) throw missing(name);
        await deleteCalendar(tx, name);
        return row;
      }, describeDeletedCalendar);
      return null;
    },
  }),
};
