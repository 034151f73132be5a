/** Who a secret belongs to. Every request reads its token's row, so a revocation holds at once on every node. */
import { CarillonError } from "../../model/errors.js";
import type { Database } from "../../store/database.js";
import { readTokens } from "../../store/security/tokens.js";
import { gathered } from "../calls/gather.js";
import type { Actor, Services } from "../calls/operation.js";
import { hashSecret } from "./secrets.js";
import { viewToken } from "./token-view.js";

/**
 * Requests that come together share a read, but never one that began before they came, so a revocation holds at once.
 */
const readToken = gathered(200, (calls: { db: Database; hash: string }[]) =>
  readTokens(
    calls[0]!.db,
    calls.map(({ hash }) => hash),
  ),
);

/** For a read that is made before the caller is known. The cause of its failure may name the database's host and user. */
export function hideCause(error: unknown): never {
  throw error instanceof CarillonError ? new CarillonError(error.code, "cannot reach the database") : error;
}

/** `read` finds a secret's holder in the store, and is called again to see whether the secret has lapsed. */
export async function storedActor(read: () => Promise<Actor>): Promise<Actor> {
  const whyLapsed = async (): Promise<CarillonError | undefined> => {
    try {
      await read();
      return undefined;
    } catch (error) {
      if (error instanceof CarillonError && error.code === "unauthorized") return error;
      throw error;
    }
  };
  return { ...(await read()), whyLapsed };
}

const refused = (fault: string): CarillonError => new CarillonError("unauthorized", `this token ${fault}`);

export function authenticate({ db, now }: Services, secret: string): Promise<Actor> {
  const hash = hashSecret(secret);
  return storedActor(async () => {
    const row = await readToken(db, "", { db, hash }).catch(hideCause);
    if (!row) throw refused("is not known");
    const { id, name, role, groups, pools, state } = viewToken(row, now());
    if (state !== "active") throw refused(state === "revoked" ? "has been revoked" : "has expired");
    const token = { id, expiresAt: row.expires_at };
    return { name, role, groups: groups ?? undefined, pools: pools ?? undefined, token };
  });
}
