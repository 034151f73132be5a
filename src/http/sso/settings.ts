/** The settings of single sign-on. */
import { z } from "zod";
import { nameSchema, positiveDurationSchema } from "../../model/fields.js";
import { LIMITS } from "../../model/limits.js";
import { ROLES } from "../../operations/calls/operation.js";
import { DAY } from "../../time/civil.js";
import { parseDuration } from "../../time/duration.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

const text = z.string().trim().min(1, "must not be empty");

function address(fits: (url: URL) => boolean, expected: string): z.ZodString {
  return text.refine((given) => {
    const url = URL.parse(given);
    return url !== null && !url.username && !url.password && !url.search && !url.hash && fits(url);
  }, `must be ${expected}, with no user name or query`);
}

/** In a file, a key with no value counts as left out. In a rule that would let in more people, or to every group. */
const NEVER_BLANK = { refusesBlank: true };

const ruleSchema = z.strictObject({
  /** A person must have every one of these: as the claim's value or, if the claim is a list, among its values. */
  claims: z
    .record(text, text.meta(NEVER_BLANK))
    .refine((claims) => Object.keys(claims).length > 0, "must name a claim, such as groups: ops"),
  role: z.enum(ROLES),
  /** The only job groups that they may see or touch; all if left out. */
  groups: z
    .array(nameSchema)
    .min(1, "must name a group; leave it out for all groups")
    .max(LIMITS.groupsPerToken)
    .optional()
    .meta(NEVER_BLANK),
});

export const ssoSchema = z.strictObject({
  // What the provider says is trusted because it comes over TLS.
  issuer: address(
    ({ protocol, hostname }) => protocol === "https:" || (protocol === "http:" && LOOPBACK.test(hostname)),
    "an https URL",
  ),
  clientId: text,
  clientSecret: text.optional(),
  /** How the secret is sent; `post` if left out, unless the provider does not offer that. */
  clientAuth: z.enum(["basic", "post"]).optional(),
  /** Where people open the dashboard. */
  url: address(({ protocol }) => /^https?:$/.test(protocol), "the dashboard's http or https URL")
    .refine((url) => !/\/sso\/callback\/*$/.test(url), "must be the dashboard's own, without /sso/callback")
    .transform((url) => new URL(url).href.replace(/\/*$/, "/")),
  /** Asked for beside `openid`, `email` and `profile`. */
  scopes: z.array(text).default([]),
  /** The claim that the audit log calls a person by; a verified `email`, or else `sub`, if left out. */
  nameClaim: text.optional(),
  sessionLength: positiveDurationSchema
    .transform((length) => parseDuration(length))
    .refine((length) => length <= 30 * DAY, "must be at most 30d")
    .prefault("8h"),
  /** Whether signing out also ends the person's session at the provider, if that offers it. */
  signOutAtProvider: z.boolean().default(true),
  /** Whoever fits no rule is turned away. */
  allow: z.array(ruleSchema).min(1, "must have a rule, or nobody can sign in"),
});

export type SsoOptions = z.input<typeof ssoSchema>;
export type SsoSettings = z.output<typeof ssoSchema>;
export type Rule = z.output<typeof ruleSchema>;
