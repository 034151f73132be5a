/** From what the provider says of a person to their name, role and groups. */
import { createHash } from "node:crypto";
import { nameSchema } from "../../model/fields.js";
import { ROLES } from "../../operations/calls/operation.js";
import type { SignIn } from "../../operations/security/sessions.js";
import type { Rule, SsoSettings } from "./settings.js";

export type Claims = Record<string, unknown>;

const memberOf = (value: unknown, key: string): unknown =>
  typeof value === "object" && value !== null && Object.hasOwn(value, key) ? (value as Claims)[key] : undefined;

/** A claim's values as text. A name that is no claim's own is a path, as in `realm_access.roles`. */
export function valuesOf(claims: Claims, name: string): string[] {
  // Many providers let anyone type any address.
  if (name === "email" && String(claims.email_verified) !== "true") return [];
  const value = memberOf(claims, name) ?? name.split(".").reduce(memberOf, claims);
  return [value].flat().flatMap((each) => (/^(string|number|boolean)$/.test(typeof each) ? String(each) : []));
}

/** What an admin needs to see why no rule fits. */
export function describeClaims({ allow }: SsoSettings, claims: Claims): string {
  const asked = [...new Set(allow.flatMap((rule) => Object.keys(rule.claims)))];
  const values = JSON.stringify(Object.fromEntries(asked.map((name) => [name, valuesOf(claims, name)])));
  const hints = asked
    .filter((name) => valuesOf(claims, name).length === 0)
    .map((name) =>
      name === "email" && claims.email
        ? "email counts only if email_verified is true"
        : `${name} is empty or was not sent, and may need one of the provider's scopes`,
    );
  return [values, ...hints].join("; ");
}

export function nameOf({ nameClaim }: SsoSettings, claims: Claims): string | undefined {
  return (nameClaim ? [nameClaim] : ["email", "sub"])
    .flatMap((claim) => valuesOf(claims, claim))
    .find((name) => nameSchema.safeParse(name).success);
}

/** Changes when the rule, or whose word is taken for its claims, does. */
export function fingerprintOf({ issuer, clientId }: SsoSettings, { claims, role, groups }: Rule): string {
  const conditions = Object.entries(claims).map((pair) => JSON.stringify(pair));
  const meaning = [issuer, clientId, conditions.sort(), role, groups?.toSorted()];
  return createHash("sha256").update(JSON.stringify(meaning)).digest("base64url");
}

/**
 * The highest role among the rules that fit, with the groups of the rules that give that role. Those of a lower role are
 * left out, or whoever may read a group could also change it.
 */
export function accessOf(settings: SsoSettings, claims: Claims): Pick<SignIn, "role" | "groups" | "rules"> | undefined {
  const fitting = settings.allow.filter((rule) =>
    Object.entries(rule.claims).every(([name, value]) => valuesOf(claims, name).includes(value)),
  );
  const role = ROLES.findLast((each) => fitting.some((rule) => rule.role === each));
  if (!role) return undefined;
  const used = fitting.filter((rule) => rule.role === role);
  return {
    role,
    groups: used.every((rule) => rule.groups) ? [...new Set(used.flatMap((rule) => rule.groups!))] : undefined,
    rules: used.map((rule) => fingerprintOf(settings, rule)),
  };
}
