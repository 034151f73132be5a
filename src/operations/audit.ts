import sql from "sql-template-tag";
import { z } from "zod";
import { jsonSchema, nameSchema } from "../model/fields.js";
import type { Json } from "../model/json.js";
import { isoTime, timeSchema } from "../model/run.js";
import type { RowOf } from "../store/table.js";
import type { audit as auditTable } from "../store/tables.js";
import { visibleGroups } from "./access.js";
import { operation } from "./operation.js";
import { allOf, cutPage, pageFields, pageSchema, readCursor } from "./paging.js";

export type AuditRow = RowOf<typeof auditTable>;

const recordSchema = z
  .object({
    id: z.int(),
    at: timeSchema,
    actor: z.string(),
    operation: z.string(),
    group: z.string().nullable().describe("Null for a change that belongs to no one group"),
    target: z.string().nullable().describe("The name of the job, calendar or token, or the id of the run or node"),
    detail: jsonSchema.optional(),
  })
  .meta({ id: "AuditRecord" });

export type AuditRecord = z.output<typeof recordSchema>;

export function viewAudit(row: AuditRow): AuditRecord {
  return {
    id: row.id,
    at: isoTime(row.made_at),
    actor: row.actor,
    operation: row.operation,
    group: row.job_group,
    target: row.target,
    ...(row.detail !== null && { detail: JSON.parse(row.detail) as Json }),
  };
}

/** Only admins may list tokens, so only they may read about them. */
export const ABOUT_TOKENS = "tokens.";

const listInput = z.strictObject({
  group: nameSchema.optional(),
  target: nameSchema.optional(),
  actor: nameSchema.optional(),
  operation: z
    .string()
    .regex(/^[\w.]{1,64}$/, "must be the name of an operation, such as jobs.put")
    .optional(),
  ...pageFields,
});

export const audit = {
  list: operation({
    summary: "List the changes that have been made, latest first.",
    role: "viewer",
    route: "GET /audit",
    input: listInput,
    output: pageSchema(recordSchema),
    scope: "handler",
    args: (filter?: z.input<typeof listInput>) => ({ ...filter }),
    async handler({ group, target, actor, operation: name, limit, cursor }, context) {
      const before = readCursor(cursor, z.int());
      const filter = allOf(
        visibleGroups(context, group),
        context.actor.role !== "admin" && sql`operation NOT LIKE ${`${ABOUT_TOKENS}%`}`,
        target && sql`target = ${target}`,
        actor && sql`actor = ${actor}`,
        name && sql`operation = ${name}`,
        before !== undefined && sql`id < ${before}`,
      );
      const rows = await context.db.all<AuditRow>(
        sql`SELECT * FROM {audit} WHERE ${filter} ORDER BY id DESC LIMIT ${limit + 1}`,
      );
      const [page, next] = cutPage(rows, limit, (row) => row.id);
      return { items: page.map(viewAudit), cursor: next };
    },
  }),
};
