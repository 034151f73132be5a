import { z } from "zod";
import { type Calendar, calendarSchema } from "../../model/calendar.js";
import { CarillonError } from "../../model/errors.js";
import { jobLabel, nameSchema } from "../../model/fields.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { type CalendarRow, deleteCalendar, findCalendar, listCalendars } from "../../store/jobs/calendars.js";
import { lockDefinitions } from "../../store/jobs/lock.js";
import { keyOf, readJobsUsingCalendar } from "../../store/jobs/rows.js";
import { lookup, operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { OUTCOMES } from "../definitions/plan-job.js";
import { writeDefinitions } from "../definitions/write.js";

const viewSchema = z.object({ name: z.string(), definition: calendarSchema, updatedAt: timeSchema });
const oneCalendar = { input: z.strictObject({ name: nameSchema }), args: (name: string) => ({ name }) };
const listInput = z.strictObject(pageFields);

function view(row: CalendarRow): z.output<typeof viewSchema> {
  return { name: row.name, definition: JSON.parse(row.definition) as Calendar, updatedAt: isoTime(row.updated_at) };
}

const missing = (name: string): CarillonError => new CarillonError("not-found", `there is no calendar "${name}"`);

export const calendars = {
  put: operation({
    summary: "Create or update a calendar, and re-plan the triggers that use it.",
    role: "operator",
    route: "PUT /calendars/:name",
    input: z.strictObject({ name: nameSchema, definition: calendarSchema }),
    output: z.object({ name: z.string(), outcome: z.enum(OUTCOMES) }),
    scope: "cluster",
    args: (name: string, definition: Calendar) => ({ name, definition }),
    async handler({ name, definition }, context) {
      const plan = await writeDefinitions(context, { calendars: { [name]: definition }, onConflict: "refuse" });
      return plan.calendarOutcomes[0]!;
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
    handler: ({ name }, context) =>
      context.write(async (tx) => {
        await lockDefinitions(tx, "exclusive");
        const [user, ...others] = await readJobsUsingCalendar(tx, name);
        if (user) {
          const more = others.length > 0 ? ` and ${others.length} more` : "";
          throw new CarillonError(
            "conflict",
            `cannot delete the calendar "${name}": it is used by ${jobLabel(keyOf(user))}${more}`,
          );
        }
        if (!(await deleteCalendar(tx, name))) throw missing(name);
        return null;
      }),
  }),
};
