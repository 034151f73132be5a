/** Where alerts go. A destination's URL and secret are never given out, and no error quotes them. */
import { z } from "zod";
import { type Alert, ALERT_KINDS } from "../model/alert.js";
import { nameSchema, positiveDurationSchema } from "../model/fields.js";
import { parseDuration } from "../time/duration.js";

export const MOST_DESTINATIONS = 500;
const CHAT_TYPES = ["slack", "dingtalk", "feishu", "wecom"] as const;
export const DESTINATION_TYPES = ["webhook", "email", "heartbeat", ...CHAT_TYPES] as const;

export type ChatType = (typeof CHAT_TYPES)[number];

export const isChat = (type: string): type is ChatType => (CHAT_TYPES as readonly string[]).includes(type);

const FOR_PEOPLE = ["groups", "kinds", "dashboard"] as const;
const FIELDS = {
  webhook: { needs: ["secret"], takes: ["groups", "kinds"] },
  email: { needs: ["from", "to"], takes: FOR_PEOPLE },
  heartbeat: { needs: [], takes: ["every"] },
  slack: { needs: [], takes: FOR_PEOPLE },
  dingtalk: { needs: [], takes: [...FOR_PEOPLE, "secret"] },
  feishu: { needs: [], takes: [...FOR_PEOPLE, "secret"] },
  wecom: { needs: [], takes: FOR_PEOPLE },
} as const;

const ROBOT_URLS: Record<ChatType, RegExp> = {
  slack: /^https:\/\/hooks\.slack\.com\/services\//i,
  dingtalk: /^https:\/\/oapi\.dingtalk\.com\/robot\/send/i,
  feishu: /^https:\/\/open\.(feishu\.cn|larksuite\.com)\/open-apis\/bot\//i,
  wecom: /^https:\/\/qyapi\.weixin\.qq\.com\/cgi-bin\/webhook\//i,
};

/** A chat robot refuses a plain webhook's JSON, and most do so with status 200. */
export function whyNotWebhook(url: string): string | undefined {
  const type = CHAT_TYPES.find((each) => ROBOT_URLS[each].test(url));
  return type && `is a chat robot's, which takes only its own format; use the type ${type} (--${type})`;
}

export const keyOfSecret = (secret: string): Buffer => Buffer.from(secret.replace(/^whsec_/, ""), "base64");

function whyNotSecret({ type, secret = [] }: Destination): string | undefined {
  const secrets = [secret].flat();
  if (type !== "webhook") {
    const isRobots = secrets.length <= 1 && !secrets[0]?.startsWith("whsec_");
    return isRobots ? undefined : "must be the one secret that the robot's security settings show, not a webhook's";
  }
  const isValid = (text: string): boolean => {
    const { length } = keyOfSecret(text);
    return /^whsec_[A-Za-z0-9+/]+={0,2}$/.test(text) && length >= 24 && length <= 64;
  };
  if (secrets.every(isValid)) return undefined;
  return 'must be "whsec_" and 24 to 64 random bytes in base64; make one with: echo whsec_$(openssl rand -base64 32)';
}

const addressSchema = z.email({ pattern: z.regexes.html5Email, error: "must be an address such as ops@example.com" });
type Texts = string | string[];
const oneOrMore = (item: z.ZodType<string, string>, most: number): z.ZodType<Texts, Texts> =>
  z.union([item, z.array(item).min(1).max(most)]);

export const destinationFields = {
  type: z.enum(DESTINATION_TYPES).describe("How messages are sent"),
  url: z.string().trim().max(4096).describe("http(s)://…, or for email smtp(s)://USER:PASSWORD@HOST:PORT"),
  secret: oneOrMore(z.string().trim().min(1).max(256), 3)
    .optional()
    .describe(
      "Signs a webhook, or for a DingTalk or Feishu robot. A webhook may have several, as in a rotation, and each signs",
    ),
  from: addressSchema.optional().describe("For email: the sender"),
  to: oneOrMore(addressSchema, 50).optional().describe("For email: the recipients"),
  groups: z.array(nameSchema).min(1).max(1000).optional().describe("Every group if left out"),
  kinds: z
    .array(z.enum(ALERT_KINDS))
    .min(1, "must name a kind of alert")
    .max(ALERT_KINDS.length)
    .optional()
    .describe("Every kind if left out"),
  dashboard: z
    .string()
    .trim()
    .max(200)
    .regex(/^https?:\/\/[!$-;=A-~]+$/, "must be an http or https URL in ASCII, with no user, query or #")
    .optional()
    .describe("Where people open the dashboard. With it, each alert in an email or a chat links to its run"),
  every: positiveDurationSchema.optional().describe("The time between heartbeats; a minute if left out"),
  ca: z
    .string()
    .max(65_536)
    .includes("-----BEGIN ", "must be the PEM text of certificates, not a path")
    .optional()
    .describe("PEM text of the authorities to trust, in place of the system's"),
};

export type Destination = z.output<z.ZodObject<typeof destinationFields>>;
export type DestinationInput = z.input<z.ZodObject<typeof destinationFields>>;
export type DestinationSecrets = Pick<Destination, "url" | "secret">;
/** All that is not secret. `server` is the URL's scheme, host and port. */
export type DestinationSettings = Omit<Destination, keyof DestinationSecrets> & { server: string };

function whyNotUrl({ type, url: text }: Destination): string | undefined {
  const url = URL.parse(text);
  if (type !== "email") {
    if (!url || !/^https?:$/.test(url.protocol)) return "must be an http or https URL";
    if (type === "webhook" && whyNotWebhook(text)) return whyNotWebhook(text);
  } else if (!url?.hostname || !/^smtps?:$/.test(url.protocol) || url.pathname.length > 1 || url.search || url.hash) {
    return "must be smtp://USER:PASSWORD@HOST:PORT or the same with smtps, with any / ? # in the password percent-encoded";
  }
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
    return undefined;
  } catch {
    return "has a % in its user or password that must be written %25";
  }
}

/** The rules that depend on the type. */
export function checkDestination({ value, issues }: z.core.ParsePayload<Destination>): void {
  if (issues.length > 0) return;
  const refuse = (field: string, message: string): void =>
    void issues.push({ code: "custom", path: [field], message, input: undefined });
  const why = whyNotUrl(value);
  if (why) refuse("url", why);
  const { needs, takes }: Record<"needs" | "takes", readonly string[]> = FIELDS[value.type];
  for (const field of ["secret", "from", "to", "groups", "kinds", "dashboard", "every"] as const) {
    if (value[field] === undefined) {
      if (needs.includes(field)) refuse(field, `is required for the type ${value.type}`);
    } else if (!needs.includes(field) && !takes.includes(field)) {
      refuse(field, `does not go with the type ${value.type}`);
    }
  }
  const secretFault = whyNotSecret(value);
  if (secretFault && issues.length === 0) refuse("secret", secretFault);
  if (intervalOf(value) < 1000) refuse("every", "must be at least 1s");
}

export const intervalOf = ({ every = "1m" }: Pick<Destination, "every">): number => parseDuration(every);

export function wants({ type, groups, kinds }: DestinationSettings, alert: Alert): boolean {
  return type !== "heartbeat" && (!groups || groups.includes(alert.group)) && (!kinds || kinds.includes(alert.kind));
}
