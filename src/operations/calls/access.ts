import { CarillonError } from "../../model/errors.js";
import type { Groups } from "../../store/filters.js";
import { type Actor, type Role, ROLES } from "./operation.js";

export function mayTouch({ groups }: Actor, group: string): boolean {
  return !groups || groups.includes(group);
}

export function requireRole(actor: Actor, role: Role, what: string): void {
  if (ROLES.indexOf(actor.role) >= ROLES.indexOf(role)) return;
  throw new CarillonError("forbidden", `${what} needs the ${role} role, and this token has ${actor.role}`);
}

export function requireGroups(actor: Actor, groups: string[]): void {
  const closed = groups.find((group) => !mayTouch(actor, group));
  if (closed !== undefined) throw new CarillonError("forbidden", `this token may not use the group "${closed}"`);
}

export function requireAllGroups(actor: Actor, what: string): void {
  if (!actor.groups) return;
  throw new CarillonError("forbidden", `${what} concerns the whole cluster, and this token is limited to some groups`);
}

/** The groups that a list may show: the one asked for, which must be open to the actor, or else all that are. */
export function visibleGroups(actor: Actor, asked?: string): Groups {
  if (asked === undefined) return actor.groups;
  requireGroups(actor, [asked]);
  return [asked];
}

/** An audit entry is read by whoever may see its group, so one that sums up many things must keep to one group. */
export function byGroup<T>(items: readonly T[], groupOf: (item: T) => string): [group: string, items: T[]][] {
  const groups = new Map<string, T[]>();
  for (const item of items) if (!groups.get(groupOf(item))?.push(item)) groups.set(groupOf(item), [item]);
  return [...groups];
}
