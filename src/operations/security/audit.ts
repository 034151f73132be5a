import { z } from "zod";
import { type AuditRecord, auditRecordSchema } from "../../model/cluster-events.js";
import { nameSchema } from "../../model/fields.js";
import type { Json } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import { isoTime } from "../../model/run.js";
import { type AuditRow, listAuditRows } from "../../store/security/audit.js";
import { mayTouch, visibleGroups } from "../calls/access.js";
import { type Actor, operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";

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

/** Only admins may list tokens, sessions and alert destinations, so only they may read about changes to them. */
const FOR_ADMINS = ["tokens.", "sessions.", "alerts."];

/** Whether `list` would show this record to the actor. */
export function mayRead(actor: Actor, { group, operation: name }: AuditRecord): boolean {
  if (actor.role !== "admin" && FOR_ADMINS.some((area) => name.startsWith(area))) return false;
  return group === null ? !actor.groups : mayTouch(actor, group);
}

const listInput = z.strictObject({
  group: nameSchema.optional().describe("Only those in this group"),
  target: z
    .string()
    .min(1, "must not be empty")
    .max(2 * LIMITS.name + 1)
    .regex(/^[^\p{Cc}\p{Cs}]*$/u, "must not hold control characters")
    .optional()
    .describe("A job may also be given as GROUP/NAME"),
  actor: nameSchema.optional().describe("Only those made by this token or person"),
  operation: z
    .string()
    .regex(/^[\w.]{1,64}$/, "must be the name of an operation, such as jobs.put")
    .optional()
    .describe("Only those of this method, such as `jobs.put`"),
  ...pageFields,
});

export const audit = {
  list: operation({
    summary: "List the changes that have been made, latest first.",
    role: "viewer",
    route: "GET /audit",
    input: listInput,
    output: pageSchema(auditRecordSchema),
    scope: "handler",
    args: (filter?: z.input<typeof listInput>) => ({ ...filter }),
    async handler({ group, limit, cursor, ...filter }, { db, actor }) {
      const rows = await listAuditRows(db, {
        ...filter,
        after: readCursor(cursor, z.int()),
        groups: visibleGroups(actor, group),
        hiddenPrefixes: actor.role === "admin" ? [] : FOR_ADMINS,
        limit: limit + 1,
      });
      const [page, next] = cutPage(rows, limit, (row) => row.id);
      return { items: page.map(viewAudit), cursor: next };
    },
  }),
};
