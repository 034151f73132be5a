/** Webhooks as the Standard Webhooks specification has them, and heartbeats. */
import { createHmac } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isoTime } from "../../model/run.js";
import { type RequestOptions, sendRequest } from "../../runtime/http-request.js";
import { type Destination, keyOfSecret, whyNotWebhook } from "../destination.js";
import { emptyDigest, isAllClear, type Message, summarise, unlisted } from "../digest.js";
import type { SendFailure } from "../send.js";

function payloadOf({ cluster, at, digest }: Message): object {
  const { opened, recovered, alerts } = digest ?? emptyDigest();
  return {
    type: !digest ? "alerts.test" : isAllClear(digest) ? "alerts.recovered" : "alerts.opened",
    timestamp: isoTime(at),
    data: { cluster, summary: summarise(digest), opened, recovered, alerts, unlisted: digest ? unlisted(digest) : 0 },
  };
}

function retryAfterOf({ headers: { "retry-after": text = "" } }: IncomingMessage): number {
  return (/^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now()) || 0;
}

export function failureOfStatus(response: IncomingMessage): SendFailure | undefined {
  const status = response.statusCode!;
  if (status >= 200 && status < 300) return undefined;
  const hint = status >= 300 && status < 400 ? "; redirects are not followed" : "";
  return {
    reason: `it answered with status ${status}${hint}`,
    final: status === 410,
    retryAfter: retryAfterOf(response),
  };
}

/** Only the status is read. */
async function request(to: Destination, options: RequestOptions, body?: string): Promise<SendFailure | undefined> {
  const response = await sendRequest(new URL(to.url), { ...options, ca: to.ca }, body);
  response.destroy();
  return failureOfStatus(response);
}

export async function sendWebhook(
  to: Destination,
  message: Message,
  signal: AbortSignal,
): Promise<SendFailure | undefined> {
  // 0.1.0 accepted such a destination, and took its refusals for deliveries.
  const misuse = whyNotWebhook(to.url);
  if (misuse) return { reason: `its URL ${misuse}` };
  const body = JSON.stringify(payloadOf(message));
  // The receiver compares this with its own clock, so it is the real time even where the scheduler's is not.
  const timestamp = Math.floor(Date.now() / 1000);
  const sign = (secret: string): string =>
    `v1,${createHmac("sha256", keyOfSecret(secret)).update(`${message.id}.${timestamp}.${body}`).digest("base64")}`;
  const headers = {
    "content-type": "application/json",
    "webhook-id": message.id,
    "webhook-timestamp": timestamp,
    "webhook-signature": [to.secret!].flat().map(sign).join(" "),
  };
  return request(to, { method: "POST", headers, signal }, body);
}

export function sendHeartbeat(
  to: Destination,
  _message: Message,
  signal: AbortSignal,
): Promise<SendFailure | undefined> {
  return request(to, { method: "GET", signal });
}
