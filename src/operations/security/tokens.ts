/** API tokens. Every request reads its token's row, so a revocation holds at once on every node. */
import { createHash, randomBytes } from "node:crypto";
import sql from "sql-template-tag";
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { nameSchema, positiveDurationSchema } from "../../model/fields.js";
import { randomId } from "../../model/ids.js";
import { LIMITS } from "../../model/limits.js";
import { isoTime, timeSchema } from "../../model/run.js";
import type { Database } from "../../store/database.js";
import type { Session } from "../../store/session.js";
import type { RowOf } from "../../store/table.js";
import { tokens as tokenTable } from "../../store/tables.js";
import { parseDuration } from "../../time/duration.js";
import { mayTouch, requireAllGroups, requireGroups } from "../calls/access.js";
import { gathered } from "../calls/gather.js";
import { createContext } from "../calls/invoke.js";
import {
  type Actor,
  APPLICATION,
  type AuditEntry,
  noInput,
  operation,
  type Role,
  ROLES,
  type Services,
} from "../calls/operation.js";

type TokenRow = RowOf<typeof tokenTable>;

const SHORTEST_SEED = 16;
const EXPIRED_KEPT = 30 * 86_400_000;

/** A secret as it was given. One read from a file ends in a newline. Custom, because the usual message shows it. */
export const secretSchema = z
  .custom<string>((value) => typeof value === "string", "must be text")
  .transform((text) => text.trim())
  .refine((text) => /^[!-~]{0,1024}$/.test(text), "must be up to 1024 ASCII letters, digits and signs, with no space");

export const seedSchema = secretSchema.refine(
  (text) => text.length >= SHORTEST_SEED,
  `must have at least ${SHORTEST_SEED} characters. Make one with: openssl rand -hex 32`,
);

const identitySchema = z.object({
  id: z.string().nullable().describe("Null for a caller that needs no token"),
  name: z.string(),
  role: z.enum(ROLES),
  groups: z.array(z.string()).nullable().describe("The only job groups that it may see or touch; null for all"),
  expiresAt: timeSchema.nullable(),
});

const tokenSchema = identitySchema
  .extend({
    id: z.string(),
    state: z.enum(["active", "expired", "revoked"]),
    createdBy: z.string(),
    createdAt: timeSchema,
    revokedAt: timeSchema.nullable(),
  })
  .meta({ id: "Token" });

export type Token = z.output<typeof tokenSchema>;

const createInput = z.strictObject({
  name: nameSchema
    .refine((name) => name !== APPLICATION.name, "is what the audit log calls a scheduler's own process")
    .describe("What the audit log calls its holder"),
  role: z.enum(ROLES),
  groups: z
    .array(nameSchema)
    .min(1, "must name a group; leave it out for all groups")
    .max(LIMITS.groupsPerToken)
    .optional(),
  expiresIn: positiveDurationSchema.optional(),
});

/** Secrets are random, not passwords, so a slow hash would add nothing. */
const hashOf = (secret: string): string => createHash("sha256").update(secret).digest("hex");

function view(row: TokenRow, now: number): Token {
  return {
    id: row.id,
    name: row.name,
    role: row.role as Role,
    groups: JSON.parse(row.job_groups ?? "null") as string[] | null,
    state: row.revoked_at !== null ? "revoked" : (row.expires_at ?? Infinity) <= now ? "expired" : "active",
    createdBy: row.created_by,
    createdAt: isoTime(row.created_at),
    expiresAt: isoTime(row.expires_at),
    revokedAt: isoTime(row.revoked_at),
  };
}

function newRow(secret: string, name: string, role: Role, creator: Actor, now: number): TokenRow {
  const unlimited = { job_groups: null, expires_at: null, revoked_at: null };
  return { hash: hashOf(secret), id: randomId(), name, role, created_by: creator.name, created_at: now, ...unlimited };
}

function describe({ id, name, role, groups, expiresAt }: Token): AuditEntry[] {
  return [
    { group: groups?.length === 1 ? groups[0] : undefined, target: name, detail: { id, role, groups, expiresAt } },
  ];
}

/** An actor limited to some groups knows only of the tokens that reach no further than it does. */
async function visibleTokens(session: Session, actor: Actor, now: number): Promise<Token[]> {
  const rows = await session.all<TokenRow>(sql`SELECT * FROM {tokens} ORDER BY created_at, id`);
  return rows
    .map((row) => view(row, now))
    .filter(({ groups }) => (groups ? groups.every((group) => mayTouch(actor, group)) : !actor.groups));
}

function whyRefused(token: Token | undefined): CarillonError | undefined {
  const fault = token && { active: undefined, revoked: "has been revoked", expired: "has expired" }[token.state];
  return token?.state === "active"
    ? undefined
    : new CarillonError("unauthorized", `this token ${fault ?? "is not known"}`);
}

async function readTokens(db: Database, hashes: string[]): Promise<(TokenRow | undefined)[]> {
  const rows = await db.allAmong<TokenRow>(
    "id",
    [...new Set(hashes)],
    (among) => sql`SELECT * FROM {tokens} WHERE hash ${among}`,
  );
  const found = new Map(rows.map((row) => [row.hash, row]));
  return hashes.map((hash) => found.get(hash));
}

// Every request is judged by a read that began after it came, so a revocation holds at once.
const readToken = gathered(200, (calls: { db: Database; hash: string }[]) =>
  readTokens(
    calls[0]!.db,
    calls.map(({ hash }) => hash),
  ),
);

export async function authenticate({ db, now }: Services, secret: string): Promise<Actor> {
  const hash = hashOf(secret);
  const row = await readToken(db, "", { db, hash }).catch((error: unknown) => {
    // The caller is nobody yet, and the cause may name the database's host and user.
    throw error instanceof CarillonError ? new CarillonError(error.code, "cannot reach the database") : error;
  });
  const token = row && view(row, now());
  const refusal = whyRefused(token);
  if (refusal) throw refusal;
  const { id, name, role, groups } = token!;
  return { name, role, groups: groups ?? undefined, token: { id, hash, expiresAt: row!.expires_at } };
}

/** For each authenticated actor, why its token is no longer good, if it is not. */
export async function findLapsed(
  { db, now }: Services,
  actors: Actor[],
): Promise<Map<Actor, CarillonError | undefined>> {
  const rows = await readTokens(
    db,
    actors.map((actor) => actor.token!.hash),
  );
  return new Map(actors.map((actor, i) => [actor, whyRefused(rows[i] && view(rows[i], now()))]));
}

/** Adds an admin's token with this secret, unless it has ever been added. Any number of nodes may do so at once. */
export async function seedAdminToken(services: Services, secret: string): Promise<void> {
  const row = newRow(secret, "admin", "admin", APPLICATION, services.now());
  await createContext(services, APPLICATION, "tokens.create").write(
    async (tx) => {
      await tx.insert(tokenTable, [row], {});
      return tx.one<{ id: string }>(sql`SELECT id FROM {tokens} WHERE hash = ${row.hash}`);
    },
    (stored) => (stored?.id === row.id ? describe(view(row, row.created_at)) : []),
  );
}

export const tokens = {
  create: operation({
    summary: "Make a token. Its secret is given this once, and never stored.",
    role: "admin",
    route: "POST /tokens",
    input: createInput,
    output: tokenSchema.extend({ secret: z.string() }),
    scope: "handler",
    args: (token: z.input<typeof createInput>) => ({ ...token }),
    async handler({ name, role, groups, expiresIn }, { actor, write, now }) {
      if (groups) requireGroups(actor, groups);
      else requireAllGroups(actor, "a token without groups");
      const secret = `carillon_${randomBytes(32).toString("hex")}`;
      const row = newRow(secret, name, role, actor, now());
      if (groups) row.job_groups = JSON.stringify([...new Set(groups)]);
      // A limited admin must not outlast its own token by making another.
      const latest = (actor.groups && actor.token?.expiresAt) ?? Infinity;
      const end = Math.min(expiresIn ? row.created_at + parseDuration(expiresIn) : Infinity, latest);
      if (end < Infinity) row.expires_at = end;
      const token = await write(async (tx) => {
        await tx.run(sql`DELETE FROM {tokens} WHERE expires_at < ${row.created_at - EXPIRED_KEPT}`);
        await tx.insert(tokenTable, [row]);
        return view(row, row.created_at);
      }, describe);
      return { ...token, secret };
    },
  }),

  list: operation({
    summary: "List tokens, oldest first.",
    role: "admin",
    route: "GET /tokens",
    ...noInput,
    output: z.array(tokenSchema),
    scope: "handler",
    handler: (_input, { db, actor, now }) => visibleTokens(db, actor, now()),
  }),

  revoke: operation({
    summary: "Revoke a token, at once and on every node.",
    role: "admin",
    route: "DELETE /tokens/:id",
    input: z.strictObject({ id: nameSchema.describe("Its id, or a name that only one active token has") }),
    output: tokenSchema,
    scope: "handler",
    args: (token: string | { id: string }) => ({ id: typeof token === "string" ? token : token?.id }),
    async handler({ id }, { db, actor, write, now }) {
      const all = await visibleTokens(db, actor, now());
      const named = all.filter(({ name, state }) => name === id && state === "active");
      const byId = all.find((each) => each.id === id);
      if (!byId && named.length > 1) {
        const ids = named.map((each) => each.id).join(", ");
        throw new CarillonError("conflict", `several tokens are named "${id}"; give one of their ids: ${ids}`);
      }
      const token = byId ?? named[0];
      if (!token) throw new CarillonError("not-found", `no token has the id "${id}", and no active one that name`);
      const at = now();
      await write(
        (tx) => tx.run(sql`UPDATE {tokens} SET revoked_at = ${at} WHERE id = ${token.id} AND revoked_at IS NULL`),
        (changed) => (changed > 0 ? describe(token) : []),
      );
      return { ...token, state: "revoked" as const, revokedAt: token.revokedAt ?? isoTime(at) };
    },
  }),

  self: operation({
    summary: "Tell who the caller is, and what it may do.",
    role: "viewer",
    route: "GET /tokens/self",
    ...noInput,
    output: identitySchema,
    scope: "any",
    handler: async (_input, { actor: { name, role, groups, token } }) => ({
      id: token?.id ?? null,
      name,
      role,
      groups: groups ? [...groups] : null,
      expiresAt: isoTime(token?.expiresAt),
    }),
  }),
};
