/** A token as users see it. */
import { z } from "zod";
import { isoTime, timeSchema } from "../../model/run.js";
import type { TokenRow } from "../../store/security/tokens.js";
import { type Role, ROLES } from "../calls/operation.js";

export const identitySchema = z.object({
  id: z.string().nullable().describe("Of its token or its session; null for a caller that has neither"),
  name: z.string(),
  role: z.enum(ROLES),
  groups: z.array(z.string()).nullable().describe("The only job groups that it may see or touch; null for all"),
  pools: z
    .array(z.string())
    .nullable()
    .describe(
      "The only pools in which it may start work. Null for those that its groups' jobs use, or with no groups for all",
    ),
  expiresAt: timeSchema.nullable(),
});

export const tokenSchema = identitySchema
  .extend({
    id: z.string(),
    state: z.enum(["active", "expired", "revoked"]),
    createdBy: z.string(),
    createdAt: timeSchema,
    revokedAt: timeSchema.nullable(),
  })
  .meta({ id: "Token" });

export type Token = z.output<typeof tokenSchema>;

export function viewToken(row: TokenRow, now: number): Token {
  return {
    id: row.id,
    name: row.name,
    role: row.role as Role,
    groups: JSON.parse(row.job_groups ?? "null") as string[] | null,
    pools: JSON.parse(row.pools ?? "null") as string[] | null,
    state: row.revoked_at !== null ? "revoked" : (row.expires_at ?? Infinity) <= now ? "expired" : "active",
    createdBy: row.created_by,
    createdAt: isoTime(row.created_at),
    expiresAt: isoTime(row.expires_at),
    revokedAt: isoTime(row.revoked_at),
  };
}
