/** Who a secret belongs to. Every request reads its token's row, so a revocation holds at once on every node. */
import { CarillonError } from "../../model/errors.js";
import type { Database } from "../../store/database.js";
import { readTokens } from "../../store/security/tokens.js";
import { gathered } from "../calls/gather.js";
import type { Actor, Services } from "../calls/operation.js";
import { hashSecret } from "./secrets.js";
import { type Token, viewToken } from "./token-view.js";

function whyRefused(token: Token | undefined): CarillonError | undefined {
  const fault = token && { active: undefined, revoked: "has been revoked", expired: "has expired" }[token.state];
  return token?.state === "active"
    ? undefined
    : new CarillonError("unauthorized", `this token ${fault ?? "is not known"}`);
}

/**
 * Requests that come together share a read, but never one that began before they came, so a revocation holds at once.
 */
const readToken = gathered(200, (calls: { db: Database; hash: string }[]) =>
  readTokens(
    calls[0]!.db,
    calls.map(({ hash }) => hash),
  ),
);

export async function authenticate({ db, now }: Services, secret: string): Promise<Actor> {
  const hash = hashSecret(secret);
  const row = await readToken(db, "", { db, hash }).catch((error: unknown) => {
    // The caller is not authenticated yet, and the cause may name the database's host and user.
    throw error instanceof CarillonError ? new CarillonError(error.code, "cannot reach the database") : error;
  });
  const token = row && viewToken(row, now());
  const refusal = whyRefused(token);
  if (refusal) throw refusal;
  const { id, name, role, groups, pools } = token!;
  return {
    name,
    role,
    groups: groups ?? undefined,
    pools: pools ?? undefined,
    token: { id, hash, expiresAt: row!.expires_at },
  };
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
  return new Map(actors.map((actor, i) => [actor, whyRefused(rows[i] && viewToken(rows[i], now()))]));
}
