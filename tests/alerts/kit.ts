import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type ParsedMail, simpleParser } from "mailparser";
import { SMTPServer, type SMTPServerOptions } from "smtp-server";
import { onTestFinished } from "vitest";
import { openStore } from "../../src/store/open.js";
import type { TestScheduler, TestSchedulerOptions } from "../../src/testing/index.js";
import { startKit } from "../scheduler/kit.js";
import { makeCertificate } from "../support/certificate.js";
import type { TestStore } from "../support/stores.js";

export const SECRET = `whsec_${Buffer.from("a key that is only for these tests").toString("base64")}`;

/** Without one, a database server takes no destination. */
export const WITH_SECRET = { secret: "the secret of the test cluster" };

/** An HTTP server that keeps what it is sent. Replace `answer` to make it misbehave. */
export async function startReceiver() {
  const requests: { method?: string; url?: string; headers: IncomingHttpHeaders; body: string }[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      requests.push({ method: request.method, url: request.url, headers: request.headers, body });
      receiver.answer(response);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const receiver = {
    url,
    requests,
    webhook: { type: "webhook", url, secret: SECRET } as const,
    answer: (response: ServerResponse): unknown => response.end(),
    payloads: () => requests.map(({ body }) => JSON.parse(body)),
    summaries: (): string[] => receiver.payloads().map(({ data }) => data.summary),
  };
  return receiver;
}

let certificate: { cert: string; key: string } | undefined;

export async function startMailServer(options: SMTPServerOptions = {}) {
  const mails: (ParsedMail & { recipients: string[] })[] = [];
  const server = new SMTPServer({
    ...(certificate ??= makeCertificate()),
    authOptional: true,
    allowInsecureAuth: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    onData(stream, { envelope }, done) {
      void simpleParser(stream).then((mail) => {
        mails.push({ ...mail, recipients: envelope.rcptTo.map(({ address }) => address) });
        done();
      });
    },
    ...options,
  });
  server.on("error", () => {});
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const host = `127.0.0.1:${(server.server.address() as AddressInfo).port}`;
  const email = { type: "email", url: `smtp://${host}`, from: "cron@example.com", to: "ops@example.com" } as const;
  return { host, mails, email };
}

/** The test's own connection to a scheduler's store. */
export async function openBeside(url: string) {
  const store = await openStore({ store: url, cluster: "default", tablePrefix: "carillon_" });
  onTestFinished(() => store.close());
  return store.db;
}

/** Lets time pass in steps, with alerts settled before and after each. */
export async function pass(s: TestScheduler, ...steps: string[]) {
  await s.settle();
  await s.settleAlerts();
  for (const step of steps) {
    await s.advance(step);
    await s.settleAlerts();
  }
}

/** A test scheduler whose alerts all go to one webhook. */
export async function startAlerting(store: TestStore | string, options?: TestSchedulerOptions) {
  const hook = await startReceiver();
  const { s, url } = await startKit(store, { ...WITH_SECRET, ...options });
  await s.alerts.putDestination("hook", hook.webhook);
  const open = async () => (await s.alerts.list()).items.map(({ task, job, kind }) => `${job ?? task} ${kind}`).sort();
  return { s, url, hook, open };
}
