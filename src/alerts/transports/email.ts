import { once } from "node:events";
import { connect } from "node:net";
import type { Destination } from "../destination.js";
import { describe, type Message, titleOf } from "../digest.js";
import type { SendFailure } from "../send.js";

function reasonOf({ code, responseCode: status }: { code?: string; responseCode?: number }): string {
  const what =
    code === "EAUTH"
      ? "the mail server refused the user or password"
      : code === "ETLS" || (code === "ESOCKET" && !status)
        ? "the connection to the mail server broke, or could not be secured with a trusted certificate"
        : code === "EENVELOPE"
          ? "the mail server refused the sender or the recipients"
          : "the mail server did not take the message";
  return `${what} (${[code, status].filter(Boolean).join(" ")})`;
}

interface Rejections {
  rejected: string[];
  rejectedErrors?: { responseCode?: number }[];
}

/** Those refused for good stay in the list while any is deferred, so that the last attempt still reports them. */
function partialFailure({ rejected, rejectedErrors = [] }: Rejections): SendFailure {
  const final = rejectedErrors.every(({ responseCode = 0 }) => responseCode >= 500);
  const what = final ? "the mail server refused" : "the mail server has not taken it for";
  const reason = `${what} ${rejected.length} of the recipients; the others have it`;
  return { reason, final, recipientsLeft: rejected };
}

export async function sendEmail(
  to: Destination,
  message: Message,
  signal: AbortSignal,
): Promise<SendFailure | undefined> {
  // The mailer gives addresses back with their domains in lower case.
  const left = message.recipients?.map((address) => address.toLowerCase());
  const recipients = [to.to!].flat().filter((address) => !left || left.includes(address.toLowerCase()));
  if (recipients.length === 0) return undefined;
  const { createTransport } = await import("nodemailer");
  const { encodeWord } = await import("nodemailer/lib/mime-funcs");
  const subject = titleOf(message);
  const url = new URL(to.url);
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const secure = url.protocol === "smtps:";
  const port = Number(url.port) || (secure ? 465 : url.username ? 587 : 25);
  // The socket is made here because nodemailer cannot abort one of its own.
  const connection = connect({ host, port, signal }).on("error", () => {});
  try {
    await once(connection, "connect");
    // A relay on this host seldom has a certificate worth checking. Elsewhere a password never travels in the clear.
    const local = /^(127\.|::1$)/.test(connection.remoteAddress ?? "") && !to.ca;
    const transport = createTransport({
      connection,
      host,
      port,
      secure,
      ignoreTLS: local,
      requireTLS: !local && Boolean(url.username || to.ca),
      tls: { ca: to.ca },
      auth: url.username
        ? { user: decodeURIComponent(url.username), pass: decodeURIComponent(url.password) }
        : undefined,
    });
    const sent = transport.sendMail({
      from: { name: "Carillon", address: to.from! },
      to: [to.to!].flat().map((address) => ({ name: "", address })),
      // A name that looks like an encoded word would be decoded by the reader, unless it is itself encoded.
      subject: subject.includes("=?") ? encodeWord(subject, "B", 52) : subject,
      text: describe(message.digest, to.dashboard),
      envelope: { from: to.from!, to: recipients },
      messageId: `<${message.id}@${to.from!.split("@")[1]}>`,
      date: new Date(message.at),
      headers: { "Auto-Submitted": "auto-generated" },
    });
    return await sent.then(
      (outcome) => (outcome.rejected.length > 0 ? partialFailure(outcome) : undefined),
      (error: Error & { code?: string } & Partial<Rejections>) => {
        signal.throwIfAborted();
        return left && error.rejected ? partialFailure(error as Rejections) : { reason: reasonOf(error) };
      },
    );
  } finally {
    connection.destroy();
  }
}
