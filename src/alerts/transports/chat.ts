import type { IncomingMessage } from "node:http";
import { sendRequest } from "../../runtime/http-request.js";
import type { ChatType, Destination } from "../destination.js";
import { describeWithin, type Message } from "../digest.js";
import type { SendFailure } from "../send.js";
import { CHAT_SERVICES } from "./chat-services.js";
import { failureOfStatus } from "./webhook.js";

const LONGEST_ANSWER = 16_384;

async function readAnswer(response: IncomingMessage): Promise<string> {
  let answer = "";
  for await (const text of response.setEncoding("utf8") as AsyncIterable<string>) {
    if ((answer += text).length > LONGEST_ANSWER) break;
  }
  return answer.trim();
}

/** Most of these services refuse a message with status 200, so only their own word for success counts. */
export async function sendChat(
  to: Destination,
  message: Message,
  signal: AbortSignal,
): Promise<SendFailure | undefined> {
  const service = CHAT_SERVICES[to.type as ChatType];
  const fits = (text: string): boolean => Buffer.byteLength(service.escape(text)) <= service.longestText;
  const text = service.escape(describeWithin(message, to.dashboard, fits));
  const url = new URL(to.url);
  const body = JSON.stringify(service.request(text, url, [to.secret].flat()[0], Date.now()));
  const headers = { "content-type": "application/json; charset=utf-8" };
  const response = await sendRequest(url, { method: "POST", headers, ca: to.ca, signal }, body);

  const code = service.codeIn(await readAnswer(response));
  const byStatus = failureOfStatus(response);
  if (code === "0") return byStatus;
  if (code === undefined) return byStatus ?? { reason: `its answer is not one that ${to.type} gives; check the URL` };
  const refusal = service.refusals[code];
  return { ...byStatus, ...refusal, reason: `${refusal?.reason ?? "it refused the message"} (${code})` };
}
