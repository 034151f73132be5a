import sql, { type Sql } from "sql-template-tag";
import { CarillonError } from "../../model/errors.js";
import { type Actor, type Context, type Role, ROLES } from "./operation.js";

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

/** A test on `job_group` for the group asked for, if any, within those that the actor may see. */
export function visibleGroups({ actor, db }: Context, asked?: string): Sql {
  if (asked === undefined) return actor.groups ? sql`job_group ${db.dialect.among("name", actor.groups)}` : sql`1 = 1`;
  requireGroups(actor, [asked]);
  return sql`job_group = ${asked}`;
}

/** An audit entry is read by whoever may see its group, so one that sums up many things must keep to one group. */
export function byGroup<T>(items: readonly T[], groupOf: (item: T) => string): [group: string, items: T[]][] {
  const groups = new Map<string, T[]>();
  for (const item of items) if (!groups.get(groupOf(item))?.push(item)) groups.set(groupOf(item), [item]);
  return [...groups];
}
