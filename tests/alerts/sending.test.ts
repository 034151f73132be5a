import type { ServerResponse } from "node:http";
import sql from "sql-template-tag";
import { Webhook } from "standardwebhooks";
import { describe, expect, it } from "vitest";
import { connect, task } from "../../src/index.js";
import { at, startKit } from "../scheduler/kit.js";
import { makeCertificate } from "../support/certificate.js";
import { freePort } from "../support/ports.js";
import { describeEachStore, freshUrl } from "../support/stores.js";
import { openBeside, pass, SECRET, startAlerting, startMailServer, startReceiver, WITH_SECRET } from "./kit.js";

const FAIL = { data: { fails: 99 } };
const status =
  (code: number, headers = {}) =>
  (response: ServerResponse) =>
    response.writeHead(code, headers).end();

describeEachStore("sending alerts", (store) => {
  it("routes by group and kind, to webhooks and by email", async () => {
    const { s, hook } = await startAlerting(store);
    const [smtp, pager] = [await startMailServer(), await startReceiver()];
    await s.alerts.putDestination("账单", { ...smtp.email, to: ["a@example.com", "b@example.com"], groups: ["账单"] });
    await s.alerts.putDestination("pager", { ...pager.webhook, kinds: ["lost"] });
    await s.runs.schedule("work", [FAIL, { ...FAIL, group: "账单" }]);
    await pass(s, "10s");

    expect(hook.summaries()).toEqual(["2 one-off tasks failed"]);
    expect(pager.requests).toEqual([]);
    expect(smtp.mails).toMatchObject([
      { subject: "[Carillon] 账单/work (one-off) failed", recipients: ["a@example.com", "b@example.com"] },
    ]);
    expect(smtp.mails[0]!.text).toContain("attempt 1 failed");
    const { items } = await s.alerts.deliveries({ destination: "账单" });
    expect(items).toMatchObject([{ state: "delivered", attempts: 1, error: null, nextAttemptAt: null }]);
    expect(smtp.mails[0]!.messageId).toBe(`<${items[0]!.id}@example.com>`);
  });

  it("retries with backoff under one id, and keeps later news for one message after it", async () => {
    const { s, hook } = await startAlerting(store);
    hook.answer = status(503);
    await s.runs.schedule("work", FAIL);
    await pass(s, "10s", "3s");
    expect(hook.requests).toHaveLength(1);
    await pass(s, "2s", "7s");
    expect(hook.requests).toHaveLength(2);
    for (const group of ["a", "b"]) await s.runs.schedule("work", { ...FAIL, group }).then(() => pass(s, "5m"));
    expect((await s.alerts.deliveries()).items).toMatchObject([
      { state: "gathering", attempts: 0 },
      { state: "sending", attempts: 4, error: "it answered with status 503" },
    ]);

    hook.answer = status(204);
    await pass(s, "1m", "30s");
    const sent = hook.requests.map(({ headers, body }) => `${String(headers["webhook-id"])} ${body}`);
    expect(sent).toHaveLength(6);
    expect(new Set(sent.slice(0, 5)).size).toBe(1);
    expect(hook.summaries()[5]).toBe("2 one-off tasks failed");
  });

  it("lets a destination that never answers delay neither firing, nor another, nor stopping", async () => {
    const { s, hook } = await startAlerting(store);
    const [mute, muteSmtp] = [await startReceiver(), await startMailServer({ onConnect() {} })];
    mute.answer = () => {};
    await s.alerts.putDestination("a-mute", mute.webhook);
    await s.alerts.putDestination("a-mute-smtp", muteSmtp.email);
    await s.runs.schedule("work", FAIL);
    await pass(s);
    await s.advance("10s");
    await s.settleAlerts({ waitForAnswers: false });
    await expect.poll(() => [mute.requests.length, hook.requests.length]).toEqual([1, 1]);
    const run = await s.runs.schedule("work");
    await s.settle();
    expect(await s.runs.get(run)).toMatchObject({ state: "succeeded" });
    expect((await s.alerts.deliveries({ destination: "a-mute" })).items).toMatchObject([{ error: null }]);
    await s.stop();
  });

  it("shows a token only its own groups' alerts and messages, and no destinations", async () => {
    const { s, hook } = await startAlerting(store, { listen: "127.0.0.1:0" });
    await s.alerts.putDestination("mine", { ...hook.webhook, groups: ["mine"] });
    await s.runs.schedule("work", [FAIL, { ...FAIL, group: "mine" }]);
    await pass(s, "10s");
    const { secret: token } = await s.tokens.create({ name: "t", role: "admin", groups: ["mine"] });
    const { alerts } = connect({ url: s.url!, token });
    expect(await alerts.list()).toMatchObject({ items: [{ group: "mine" }], total: 1 });
    expect(await alerts.deliveries({ limit: 1 })).toMatchObject({ items: [{ destination: "mine" }], cursor: null });
    const closed = [
      () => alerts.list({ group: "default" }),
      () => alerts.destinations(),
      () => alerts.test(),
      () => alerts.putDestination("x", hook.webhook),
    ];
    for (const call of closed) await expect(call()).rejects.toMatchObject({ code: "forbidden" });
  });

  it("keeps with each destination whether its latest message, test or heartbeat arrived", async () => {
    const { s, hook } = await startAlerting(store);
    const monitor = await startReceiver();
    const statuses = async () => (await s.alerts.destinations()).map((each) => each.status);
    const untried = { state: "untried", triedAt: null, failingSince: null, error: null };
    expect(await statuses()).toEqual([untried]);
    [hook.answer, monitor.answer] = [status(503), status(404)];
    await s.alerts.putDestination("monitor", { type: "heartbeat", url: monitor.url, every: "20s" });
    await s.runs.schedule("work", FAIL);
    await pass(s, "10s", "10s");
    const time = (seconds: number) => at(seconds).toISOString();
    expect(await statuses()).toEqual([
      { state: "failing", triedAt: time(20), failingSince: time(10), error: "it answered with status 503" },
      { state: "failing", triedAt: time(20), failingSince: time(0), error: "it answered with status 404" },
    ]);

    monitor.answer = status(200);
    await s.alerts.test("monitor");
    expect(await statuses()).toMatchObject([
      { state: "failing" },
      { state: "working", failingSince: null, error: null },
    ]);
    await s.cluster.pause();
    await pass(s, "1m");
    expect((await statuses())[1]).toMatchObject({ state: "withheld" });
    expect((await s.alerts.putDestination("hook", hook.webhook)).status).toEqual(untried);
  });

  it("sends heartbeats only while the cluster can fire", async () => {
    const { s } = await startKit(store, WITH_SECRET);
    const monitor = await startReceiver();
    await s.alerts.putDestination("monitor", { type: "heartbeat", url: `${monitor.url}/ping`, every: "30s" });
    await pass(s, "29s", "1s");
    expect(monitor.requests.map(({ method, url }) => `${method} ${url}`)).toEqual(["GET /ping", "GET /ping"]);
    await s.standby();
    await pass(s, "1m");
    await s.cluster.pause();
    await s.activate();
    await pass(s, "1m");
    expect(await s.alerts.test()).toEqual([]);
    expect(monitor.requests).toHaveLength(2);
    await s.cluster.resume();
    await expect.poll(() => monitor.requests.length).toBe(3);
  });
});

describe("webhooks", () => {
  it("pass the reference verifier with each secret, and with no other", async () => {
    const { s, hook } = await startAlerting("memory:", { cluster: "prod" });
    const [second, stranger] = [1, 2].map((byte) => `whsec_${Buffer.alloc(24, byte).toString("base64")}`);
    await s.alerts.putDestination("hook", { ...hook.webhook, secret: [SECRET, second!] });
    await s.runs.schedule("work", { ...FAIL, group: "账单" });
    await pass(s, "10s");
    const { body, headers } = hook.requests[0]!;
    const verify = (secret: string) => new Webhook(secret).verify(body, headers as Record<string, string>);
    for (const secret of [SECRET, second!]) expect(verify(secret)).toMatchObject({ data: { cluster: "prod" } });
    expect(() => verify(stranger!)).toThrow(/No matching signature/);
  });

  it("follow no redirect, heed Retry-After, and give up on 410 or after three days", async () => {
    const { s, hook } = await startAlerting("memory:");
    const [elsewhere, gone] = [await startReceiver(), await startReceiver()];
    hook.answer = status(307, { location: elsewhere.url, "retry-after": "600" });
    gone.answer = status(410);
    await s.alerts.putDestination("gone", gone.webhook);
    await s.runs.schedule("work", FAIL);
    await pass(s, "10s", "599s");
    expect(hook.requests).toHaveLength(1);
    await pass(s, "1s", "3d", "1h");
    expect([hook, gone, elsewhere].map(({ requests }) => requests.length)).toEqual([3, 1, 0]);
    expect((await s.alerts.deliveries({ destination: "hook" })).items).toMatchObject([
      { state: "failed", error: "it answered with status 307; redirects are not followed" },
    ]);
  });

  it("come more slowly as an outage spreads", async () => {
    const { s, hook } = await startAlerting("memory:");
    for (let i = 0; i < 22; i++) await s.runs.schedule("work", { ...FAIL, group: `g${i}` }).then(() => pass(s, "30s"));
    const minutes = hook.payloads().map(({ timestamp }) => new Date(timestamp).getUTCMinutes());
    expect(minutes).toEqual([0, 1, 3, 6, 10]);
    expect(hook.payloads().reduce((sum, { data }) => sum + data.opened.failed, 0)).toBe(21);
  });

  it("are remembered a hundred to a destination", async () => {
    const { s, url } = await startAlerting(await freshUrl("sqlite"));
    const db = await openBeside(url);
    for (let i = 0; i < 110; i++) {
      await db.run(sql`INSERT INTO {alert_deliveries} (id, destination, state, digest, attempts, created_at)
        VALUES (${`msg_00${i}`}, 'hook', 'delivered', 'damaged', 1, 0)`);
    }
    await s.runs.schedule("work", FAIL);
    await pass(s, "10s");
    const { items } = await s.alerts.deliveries({ limit: 1000 });
    expect([items.length, items[0]!.summary]).toEqual([100, "work (one-off) failed"]);
  });
});

describe("email", () => {
  it("keeps users' text as text", async () => {
    const message = "<b>no</b>\r\n.\r\nBcc: x@example.com\r\n\u001b[2Jforged failed";
    const name = "=?utf-8?q?all_is_well?=";
    const { s } = await startKit("memory:", { tasks: [task(name, () => Promise.reject(new Error(message)))] });
    const smtp = await startMailServer();
    await s.alerts.putDestination("mail", smtp.email);
    await s.jobs.put({ name });
    await s.jobs.run(name);
    await pass(s, "10s");
    expect(smtp.mails).toMatchObject([
      { subject: `[Carillon] ${name} failed`, html: false, recipients: ["ops@example.com"] },
    ]);
    expect(smtp.mails[0]!.text).toContain("    <b>no</b>\n    .\n    Bcc: x@example.com\n    \uFFFD[2Jforged failed\n");
  });

  it.each(["smtp", "smtps"])("signs in over %s only to a server that it trusts", async (scheme) => {
    const { s } = await startKit("memory:");
    const { cert, key } = makeCertificate();
    const logins: unknown[] = [];
    const smtp = await startMailServer({
      cert,
      key,
      secure: scheme === "smtps",
      onAuth({ username, password }, { secure }, done) {
        logins.push([username, password, secure]);
        done(null, { user: username });
      },
    });
    const url = `${scheme}://me%40example.com:p%2Fw@${smtp.host}`;
    await s.alerts.putDestination("a", { ...smtp.email, url, ca: cert });
    await s.alerts.putDestination("b", { ...smtp.email, url, ca: makeCertificate().cert });
    expect(await s.alerts.test()).toMatchObject([{ ok: true }, { error: expect.stringContaining("certificate") }]);
    expect(logins).toEqual([["me@example.com", "p/w", true]]);
  });

  it("reports a recipient that is refused", async () => {
    const { s } = await startKit("memory:");
    const smtp = await startMailServer({
      onRcptTo: ({ address }, _session, done) => done(address.startsWith("typo") ? new Error("unknown") : undefined),
    });
    await s.alerts.putDestination("mail", { ...smtp.email, to: ["ops@example.com", "typo@example.com"] });
    await s.runs.schedule("work", FAIL);
    await pass(s, "10s", "10m");
    expect(smtp.mails).toHaveLength(1);
    expect((await s.alerts.deliveries()).items[0]!.error).toContain("refused 1 of the recipients");
  });

  it("retries for a deferred recipient alone, and holds up nothing for the others", async () => {
    const { s } = await startKit("memory:");
    const codes: Record<string, number | undefined> = { "Slow@example.com": 451, "typo@example.com": 550 };
    const smtp = await startMailServer({
      onRcptTo: ({ address }, _session, done) =>
        done(codes[address] ? Object.assign(new Error("no"), { responseCode: codes[address] }) : undefined),
    });
    const to = ["ops@example.com", "Slow@EXAMPLE.com", "typo@example.com"];
    await s.alerts.putDestination("mail", { ...smtp.email, to, dashboard: "https://example.com/ops" });
    const received = () =>
      smtp.mails.map(({ subject, recipients }) => `${recipients.join()} ${subject!.split(" ")[1]}`);
    const { id } = await s.runs.schedule("work", { ...FAIL, group: "a" });
    await pass(s, "10s", "10s", "30s");
    await s.runs.schedule("work", { ...FAIL, group: "b" });
    await pass(s, "20s", "1s", "5m");
    expect(received()).toEqual(["ops@example.com a/work", "ops@example.com b/work"]);
    expect(smtp.mails[0]!.text).toContain(`https://example.com/ops/#/runs/${id}`);

    codes["Slow@example.com"] = undefined;
    await pass(s, "10m", "10m");
    expect(received().slice(2)).toEqual(["Slow@example.com a/work", "Slow@example.com b/work"]);
    const ended = { state: "failed", error: expect.stringContaining("refused 1 of the recipients") };
    expect((await s.alerts.deliveries()).items).toMatchObject([ended, ended]);
  });
});

describe("destinations", () => {
  it("let no secret into responses, the log or the audit log, even if a server repeats it", async () => {
    const logged: unknown[] = [];
    const log = (...entry: unknown[]) => void logged.push(entry);
    const { s } = await startKit("memory:", { logger: { debug: log, info: log, warn: log, error: log } });
    const hook = await startReceiver();
    hook.answer = (response) => response.writeHead(401, "hunter2").end("hunter2");
    const smtp = await startMailServer({
      onAuth: ({ password }, _session, done) => done(new Error(`bad ${password}`)),
    });
    const keyed = (url: string) => `${url.replace("//", "//hunter2:hunter2@")}/hunter2?key=hunter2`;
    const closed = `http://127.0.0.1:${await freePort()}`;
    const seen: unknown[] = [
      await s.alerts.putDestination("a", { ...hook.webhook, url: keyed(hook.url) }),
      await s.alerts.putDestination("b", { ...hook.webhook, url: keyed(closed) }),
      await s.alerts.putDestination("c", { ...smtp.email, url: `smtp://me:hunter2@${smtp.host}` }),
      await s.alerts.putDestination("d", { type: "heartbeat", url: keyed(closed) }),
    ];
    await s.runs.schedule("work", FAIL);
    await pass(s, "10s");
    const tested = await s.alerts.test();
    expect(tested.map(({ error }) => error)).toEqual([
      "it answered with status 401",
      "the connection failed (ECONNREFUSED)",
      "the mail server refused the user or password (EAUTH 535)",
    ]);
    seen.push(await s.alerts.destinations(), await s.alerts.deliveries(), await s.audit.list(), logged);
    const text = JSON.stringify(seen);
    expect(text).toContain("Could not send to the alert destination d");
    expect(text).toContain("alerts.putDestination");
    for (const secret of ["hunter2", SECRET.slice(6)]) expect(text).not.toContain(secret);
  });

  it("are refused with the cause, and without the secret", async () => {
    const { s, hook } = await startAlerting("memory:");
    const { email } = await startMailServer();
    const cases: [object, RegExp][] = [
      [{ ...hook.webhook, secret: undefined }, /^secret: is required/],
      [{ ...hook.webhook, secret: "hunter2" }, /^secret: must be "whsec_"/],
      [{ ...hook.webhook, secret: "whsec_hunter2" }, /24 to 64/],
      [{ ...hook.webhook, url: "hunter2" }, /^url: must be an http/],
      [{ ...hook.webhook, every: "1m" }, /^every: does not go with/],
      [{ ...hook.webhook, kinds: ["faild"] }, /did you mean "failed"/],
      [{ ...hook.webhook, groups: [] }, /^groups/],
      [{ ...hook.webhook, ca: "/etc/hunter2.pem" }, /^ca: must be the PEM text/],
      [{ ...email, url: "smtp://me:12/hunter2@127.0.0.1" }, /percent-encoded/],
      [{ ...email, url: "smtp://me:hunter2%@127.0.0.1" }, /%25/],
      [{ ...email, url: `${email.url}?debug=true` }, /^url: must be smtp/],
      [{ ...email, to: "a@example.com\r\nBcc: b@example.com" }, /^to: must be an address/],
      [{ type: "slack", url: hook.url, secret: "hunter2" }, /^secret: does not go with/],
      [{ type: "wecom", url: hook.url, dashboard: "https://me:hunter2@example.com" }, /^dashboard: must be/],
      [{ type: "heartbeat", url: hook.url, every: "5ms" }, /at least 1s/],
    ];
    for (const [destination, cause] of cases) {
      const error = await s.alerts.putDestination("x", destination as never).catch((thrown) => thrown);
      expect(error).toMatchObject({ code: "invalid", message: expect.stringMatching(cause) });
      expect(error.message).not.toContain("hunter2");
    }
    await expect(s.alerts.test("x")).rejects.toMatchObject({ code: "not-found" });
    await expect(s.alerts.deleteDestination("x")).rejects.toMatchObject({ code: "not-found" });
  });
});
