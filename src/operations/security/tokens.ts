/** The operations that make, list and revoke API tokens. */

import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { nameSchema, positiveDurationSchema } from "../../model/fields.js";
import { randomId } from "../../model/ids.js";
import { LIMITS } from "../../model/limits.js";
import { isoTime } from "../../model/run.js";
import { startOf } from "../../runtime/cut.js";
import {
  deleteTokensExpiredBefore,
  insertToken,
  listTokens,
  lockTokens,
  readTokens,
  revokeToken,
  type TokenRow,
} from "../../store/security/tokens.js";
import type { Session } from "../../store/session.js";
import { parseDuration } from "../../time/duration.js";
import { mayTouch, requireAllGroups, requireGroups } from "../calls/access.js";
import { createContext } from "../calls/invoke.js";
import {
  type Actor,
  APPLICATION,
  type AuditEntry,
  COMMAND_LINE,
  noInput,
  operation,
  type Role,
  ROLES,
  type Services,
} from "../calls/operation.js";
import { hashSecret, newSecret } from "./secrets.js";
import { identitySchema, type Token, tokenSchema, viewToken } from "./token-view.js";

const EXPIRED_KEPT = 30 * 86_400_000;

const createInput = z
  .strictObject({
    name: nameSchema
      .refine((name) => name !== APPLICATION.name, "is what the audit log calls a scheduler's own process")
      .refine((name) => name !== COMMAND_LINE.name, "is what the audit log calls a command that works on the store")
      .describe("What the audit log calls its holder. No other active token may have it"),
    numbered: z.boolean().optional().describe("If the name is taken, add a number to it, as in ci-2"),
    role: z.enum(ROLES).describe("What it may do"),
    groups: z
      .array(nameSchema)
      .min(1, "must name a group; leave it out for all groups")
      .max(LIMITS.groupsPerToken)
      .optional()
      .describe("The only groups that it may see or touch; all if left out"),
    pools: z
      .array(nameSchema)
      .min(1, "must name a pool; leave it out for those that its groups' jobs use")
      .max(LIMITS.poolsPerToken)
      .optional()
      .describe("The only pools in which it may start work; those that its groups' jobs use if left out"),
    expiresIn: positiveDurationSchema.optional().describe("How long it lasts; for ever if left out"),
  })
  .refine(({ groups, pools }) => groups || !pools, { path: ["pools"], message: "goes only with groups" });

function newTokenRow(secret: string, name: string, role: Role, creator: Actor, now: number): TokenRow {
  const unlimited = { job_groups: null, pools: null, expires_at: null, revoked_at: null };
  return {
    hash: hashSecret(secret),
    id: randomId(),
    name,
    role,
    created_by: creator.name,
    created_at: now,
    ...unlimited,
  };
}

function describeToken({ id, name, role, groups, pools, expiresAt }: Token): AuditEntry[] {
  return [
    {
      group: groups?.length === 1 ? groups[0] : undefined,
      target: name,
      detail: { id, role, groups, ...(pools && { pools }), expiresAt },
    },
  ];
}

/** An actor limited to some groups sees only the tokens whose groups are all among its own. */
async function visibleTokens(session: Session, actor: Actor, now: number): Promise<Token[]> {
  const rows = await listTokens(session);
  return rows
    .map((row) => viewToken(row, now))
    .filter(({ groups }) => (groups ? groups.every((group) => mayTouch(actor, group)) : !actor.groups));
}

/** The audit log tells holders apart by name, so no two active tokens share one. It needs `lockTokens`. */
async function addToken(tx: Session, row: TokenRow, numbered: boolean): Promise<Token> {
  const active = (await listTokens(tx)).filter((each) => viewToken(each, row.created_at).state === "active");
  const taken = new Set(active.map((each) => each.name));
  if (taken.has(row.name) && !numbered) {
    const message = `an active token is already named "${row.name}"; choose another name, or revoke that one first`;
    throw new CarillonError("conflict", message, [{ path: ["name"], message }]);
  }
  let { name } = row;
  for (let n = 2; taken.has(name); n++) name = `${startOf(row.name, LIMITS.name - `-${n}`.length)}-${n}`;
  await insertToken(tx, { ...row, name });
  return viewToken({ ...row, name }, row.created_at);
}

/** Adds an admin's token with this secret, unless it has ever been added. Any number of nodes may do so at once. */
export async function seedAdminToken(services: Services, secret: string): Promise<void> {
  const row = newTokenRow(secret, "admin", "admin", APPLICATION, services.now());
  await createContext(services, APPLICATION, "tokens.create").write(
    async (tx) => {
      await lockTokens(tx);
      const [known] = await readTokens(tx, [row.hash]);
      return known ? undefined : addToken(tx, row, true);
    },
    (added) => (added ? describeToken(added) : []),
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
    pools: ({ pools = [] }) => pools,
    args: (token: z.input<typeof createInput>) => ({ ...token }),
    async handler({ name, numbered = false, role, groups, pools: asked, expiresIn }, { actor, write, now }) {
      if (groups) requireGroups(actor, groups);
      else requireAllGroups(actor, "a token without groups");
      const secret = newSecret();
      const row = newTokenRow(secret, name, role, actor, now());
      if (groups) row.job_groups = JSON.stringify([...new Set(groups)]);
      // Its groups' jobs may use more pools than its maker has.
      const pools = asked ?? actor.pools;
      if (pools) row.pools = JSON.stringify([...new Set(pools)]);
      // A limited admin must not outlast its own token by making another.
      const latest = (actor.groups && actor.token?.expiresAt) ?? Infinity;
      const end = Math.min(expiresIn ? row.created_at + parseDuration(expiresIn) : Infinity, latest);
      if (end < Infinity) row.expires_at = end;
      const token = await write(async (tx) => {
        await lockTokens(tx);
        await deleteTokensExpiredBefore(tx, row.created_at - EXPIRED_KEPT);
        return addToken(tx, row, numbered);
      }, describeToken);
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
        (tx) => revokeToken(tx, token.id, at),
        (changed) => (changed ? describeToken(token) : []),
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
    handler: async (_input, { actor: { name, role, groups, pools, token, session } }) => ({
      id: (token ?? session)?.id ?? null,
      name,
      role,
      groups: groups ? [...groups] : null,
      pools: pools ? [...pools] : null,
      expiresAt: isoTime((token ?? session)?.expiresAt),
    }),
  }),
};
