/** What each chat service asks of a group's robot. Messages are plain text, which leaves the least markup to defuse. */
import { createHmac } from "node:crypto";
import { MINUTE } from "../../time/civil.js";
import type { ChatType } from "../destination.js";
import { readStored } from "../notes.js";
import type { SendFailure } from "../send.js";

export interface ChatService {
  /** The most UTF-8 bytes of escaped text to send. */
  longestText: number;
  /** Keeps users' text from mentioning anyone, or from being read as markup. */
  escape: (text: string) => string;
  /** Returns the JSON body. It may add a signature to `url`. `now` is the real time, which the service checks. */
  request(text: string, url: URL, secret: string | undefined, now: number): object;
  /** The code in an answer, which is "0" for success. Undefined if the answer is not the service's own. */
  codeIn(answer: string): string | undefined;
  refusals: Record<string, SendFailure>;
}

/** What Slack advises. It keeps a request well within the 20,000 bytes that DingTalk and Feishu allow. */
const READABLE_LENGTH = 4000;

/** These services have no escapes, so `@name`, `<at>` and `[text](link)` are broken with characters that look alike. */
const defuse = (text: string): string => text.replaceAll("@", "＠").replaceAll("<", "＜").replaceAll("](", "] (");

const numberAt =
  (field: string) =>
  (answer: string): string | undefined => {
    const code = readStored<Record<string, unknown> | null>(answer)?.[field];
    return Number.isSafeInteger(code) ? String(code) : undefined;
  };

const hmac = (key: string, text: string): string => createHmac("sha256", key).update(text).digest("base64");

const NO_ROBOT = { reason: "the URL is wrong, or its robot is removed or turned off" };
const CONTENT = { reason: "it does not allow what the message says", final: true };
const TOO_OFTEN = "the robot has sent too many messages";

const slackRefusals: Record<string, SendFailure> = {
  invalid_token: NO_ROBOT,
  no_active_hooks: NO_ROBOT,
  no_service: NO_ROBOT,
  no_team: NO_ROBOT,
  team_disabled: NO_ROBOT,
  channel_not_found: { reason: "the channel does not exist" },
  channel_is_archived: { reason: "the channel is archived", final: true },
  action_prohibited: { reason: "the workspace forbids this webhook to post", final: true },
  invalid_payload: CONTENT,
};

export const CHAT_SERVICES: Record<ChatType, ChatService> = {
  slack: {
    longestText: READABLE_LENGTH,
    escape: (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
    request: (text) => ({ text, mrkdwn: false, unfurl_links: false, unfurl_media: false }),
    // Only known words are taken from an answer, as any other might repeat the URL.
    codeIn: (answer) => (answer === "ok" ? "0" : Object.hasOwn(slackRefusals, answer) ? answer : undefined),
    refusals: slackRefusals,
  },
  dingtalk: {
    longestText: READABLE_LENGTH,
    escape: defuse,
    request(content, url, secret, now) {
      if (secret) {
        url.searchParams.set("timestamp", String(now));
        url.searchParams.set("sign", hmac(secret, `${now}\n${secret}`));
      }
      return { msgtype: "text", text: { content } };
    },
    codeIn: numberAt("errcode"),
    refusals: {
      300005: NO_ROBOT,
      310000: { reason: "the robot's secret, keyword or list of IP addresses does not match" },
      400101: NO_ROBOT,
      400102: NO_ROBOT,
      400106: NO_ROBOT,
      // It bars such a robot for ten minutes.
      410100: { reason: TOO_OFTEN, retryAfter: 10 * MINUTE },
      430101: CONTENT,
      430102: CONTENT,
      430104: CONTENT,
    },
  },
  feishu: {
    longestText: READABLE_LENGTH,
    escape: defuse,
    request(text, _url, secret, now) {
      const timestamp = String(Math.floor(now / 1000));
      // Unlike DingTalk, it makes the key of the time and the secret, and signs an empty text.
      const signature = secret && { timestamp, sign: hmac(`${timestamp}\n${secret}`, "") };
      return { ...signature, msg_type: "text", content: { text } };
    },
    codeIn: numberAt("code"),
    refusals: {
      11232: { reason: TOO_OFTEN, retryAfter: MINUTE },
      19001: NO_ROBOT,
      19021: { reason: "the robot's secret does not match, or this host's clock is an hour out" },
      19022: { reason: "this host is not in the robot's list of IP addresses" },
      19024: { reason: 'the message lacks the robot\'s keyword; add "Carillon" as one' },
    },
  },
  wecom: {
    longestText: 2048,
    escape: defuse,
    request: (content) => ({ msgtype: "text", text: { content } }),
    codeIn: numberAt("errcode"),
    refusals: { 45009: { reason: TOO_OFTEN, retryAfter: MINUTE }, 93000: NO_ROBOT },
  },
};
