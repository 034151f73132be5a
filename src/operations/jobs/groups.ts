import sql from "sql-template-tag";
import { z } from "zod";
import { nameSchema } from "../../model/fields.js";
import { EVERY_GROUP, readPausedGroups } from "../../store/jobs/paused-groups.js";
import { ROWS_PER_TURN, type Session } from "../../store/session.js";
import type { JobRow } from "../../store/tables.js";
import { visibleGroups } from "../calls/access.js";
import { operation } from "../calls/operation.js";
import { allOf, cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { writeDefinitions } from "../definitions/write.js";
import { pauseGroup } from "./pausing.js";
import { ownGroup } from "./ref.js";

const oneGroup = {
  input: z.strictObject({ group: nameSchema }),
  scope: ownGroup,
  args: (group: string) => ({ group }),
};
const listInput = z.strictObject(pageFields);

/** A page at a time, so that firing goes on meanwhile. */
async function readMembers(tx: Session, group: string): Promise<JobRow[]> {
  const members: JobRow[] = [];
  for (;;) {
    const page = await tx.all<JobRow>(sql`SELECT * FROM {jobs} WHERE job_group = ${group} AND definition IS NOT NULL
      AND name > ${members.at(-1)?.name ?? ""} ORDER BY name LIMIT ${ROWS_PER_TURN}`);
    members.push(...page);
    if (page.length < ROWS_PER_TURN) return members;
  }
}

export const groups = {
  list: operation({
    summary: "List the groups that have jobs or are paused.",
    role: "viewer",
    route: "GET /groups",
    input: listInput,
    output: pageSchema(z.object({ name: z.string(), jobs: z.int(), paused: z.boolean() })),
    scope: "handler",
    args: (page?: z.input<typeof listInput>) => ({ ...page }),
    async handler({ limit, cursor }, context) {
      const filter = allOf(visibleGroups(context), sql`job_group > ${readCursor(cursor, nameSchema) ?? EVERY_GROUP}`);
      const rows = await context.db.all<{
        name: string;
        jobs: number;
      }>(sql`SELECT job_group AS name, SUM(total) AS jobs FROM (
          SELECT job_group, COUNT(*) AS total FROM {jobs} WHERE ${filter} AND definition IS NOT NULL GROUP BY job_group
          UNION ALL SELECT job_group, 0 FROM {paused_groups} WHERE ${filter}
        ) AS listed GROUP BY job_group ORDER BY job_group LIMIT ${limit + 1}`);
      const paused = await readPausedGroups(context.db);
      const [page, next] = cutPage(rows, limit, (row) => row.name);
      return { items: page.map((row) => ({ ...row, paused: paused.has(row.name) })), cursor: next };
    },
  }),

  pause: operation({
    summary: "Hold a group's triggers and one-off work, including any that is added later.",
    role: "operator",
    route: "POST /groups/:group/pause",
    ...oneGroup,
    output: z.null(),
    handler: ({ group }, context) => pauseGroup(context, group, true).then(() => null),
  }),

  resume: operation({
    summary: "Lift a group's pause. Jobs and triggers that were paused one by one stay paused.",
    role: "operator",
    route: "POST /groups/:group/resume",
    ...oneGroup,
    output: z.null(),
    handler: ({ group }, context) => pauseGroup(context, group, false).then(() => null),
  }),

  delete: operation({
    summary: "Delete every job in a group.",
    role: "operator",
    route: "DELETE /groups/:group",
    ...oneGroup,
    output: z.object({ deleted: z.int() }),
    async handler({ group }, context) {
      const plan = await writeDefinitions(context, { onConflict: "force", alone: true }, async (tx) => ({
        remove: await readMembers(tx, group),
      }));
      return { deleted: plan.jobs.length };
    },
  }),
};
