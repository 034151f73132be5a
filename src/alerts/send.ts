import { clearTimeout, setTimeout } from "../runtime/timers.js";
import { type Destination, isChat } from "./destination.js";
import type { Message } from "./digest.js";
import { sendChat } from "./transports/chat.js";
import { sendEmail } from "./transports/email.js";
import { sendHeartbeat, sendWebhook } from "./transports/webhook.js";

export const ATTEMPT_TIMEOUT = 15_000;

export interface SendFailure {
  /** Made only of Carillon's words and of codes. A server's own words may repeat a secret. */
  reason: string;
  /** Another attempt would be pointless. */
  final?: boolean;
  retryAfter?: number;
  /** The others have the email, and must not be sent it again. */
  recipientsLeft?: string[];
}

const TRANSPORTS = { webhook: sendWebhook, email: sendEmail, heartbeat: sendHeartbeat };

/** Makes one attempt, and resolves to why it failed, if it did. It never rejects. */
export async function send(to: Destination, message: Message, stop?: AbortSignal): Promise<SendFailure | undefined> {
  const attempt = new AbortController();
  const abort = (): void => attempt.abort();
  const timer = setTimeout(abort, ATTEMPT_TIMEOUT);
  stop?.addEventListener("abort", abort);
  try {
    stop?.throwIfAborted();
    return await (isChat(to.type) ? sendChat : TRANSPORTS[to.type])(to, message, attempt.signal);
  } catch (error) {
    if (stop?.aborted) return { reason: "the scheduler stopped during the attempt" };
    if (attempt.signal.aborted) return { reason: `no answer in ${ATTEMPT_TIMEOUT / 1000} s` };
    return { reason: `the connection failed (${(error as { code?: string }).code ?? "no code"})` };
  } finally {
    clearTimeout(timer);
    stop?.removeEventListener("abort", abort);
  }
}
