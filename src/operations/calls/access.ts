import { CarillonError } from "../../model/errors.js";
import type { Groups } from "../../store/filters.js";
import { findPoolsInUse } from "../../store/security/pools.js";
import type { Session } from "../../store/session.js";
import { type Actor, type Role, ROLES } from "./operation.js";

/** What a refusal calls the actor. */
export const holderOf = ({ token }: Actor): string => (token ? "this token" : "your account");

export function mayTouch({ groups }: Actor, group: string): boolean {
  return !groups || groups.includes(group);
}

export function requireRole(actor: Actor, role: Role, what: string): void {
  if (ROLES.indexOf(actor.role) >= ROLES.indexOf(role)) return;
  throw new CarillonError("forbidden", `${what} needs the ${role} role, and ${holderOf(actor)} has ${actor.role}`);
}

export function requireGroups(actor: Actor, groups: string[]): void {
  const closed = groups.find((group) => !mayTouch(actor, group));
  if (closed !== undefined)
    throw new CarillonError("forbidden", `${holderOf(actor)} may not use the group "${closed}"`);
}

export function requireAllGroups(actor: Actor, what: string): void {
  if (!actor.groups) return;
  throw new CarillonError(
    "forbidden",
    `${what} concerns the whole cluster, and ${holderOf(actor)} is limited to some groups`,
  );
}

/**
 * Those of `pools` in which the actor may not start work. Ask before the call writes anything, or a job that it puts
 * would open its own pool.
 */
export async function findClosedPools(session: Session, actor: Actor, pools: string[]): Promise<Set<string>> {
  if (!actor.groups) return new Set();
  const closed = new Set(pools);
  for (const open of actor.pools ?? (await findPoolsInUse(session, actor.groups, [...closed]))) closed.delete(open);
  return closed;
}

export async function requirePools(session: Session, actor: Actor, pools: string[]): Promise<void> {
  const [closed] = await findClosedPools(session, actor, pools);
  if (closed === undefined) return;
  const why = actor.pools
    ? `which is not among those that it was ${actor.token ? "made with" : "given"}`
    : "as no job of its groups does; an admin can put the first job there, or make a token with that pool (--pool)";
  throw new CarillonError("forbidden", `${holderOf(actor)} may not use the pool "${closed}", ${why}`);
}

/** The groups that a list may show: the one asked for, which must be open to the actor, or else all that are. */
export function visibleGroups(actor: Actor, asked?: string): Groups {
  if (asked === undefined) return actor.groups;
  requireGroups(actor, [asked]);
  return [asked];
}
