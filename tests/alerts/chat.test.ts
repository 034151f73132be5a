/** The stand-ins follow each service's guide to group robots. Nothing here has been run against the services themselves. */
import { createHmac } from "node:crypto";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { addTo, describeWithin, emptyDigest } from "../../src/alerts/digest.js";
import { whyNotWebhook } from "../../src/alerts/destination.js";
import { CHAT_SERVICES } from "../../src/alerts/transports/chat-services.js";
import { task } from "../../src/index.js";
import { ALERT_KINDS } from "../../src/model/alert.js";
import { startKit } from "../scheduler/kit.js";
import { pass, startReceiver } from "./kit.js";

const ROBOT_SECRET = "SEC0123456789abcdef";
const DASHBOARD = "https://example.com/ops/";
const hmac = (key: string, text: string) => createHmac("sha256", key).update(text).digest("base64");
const isRecent = (milliseconds: number) => Math.abs(Date.now() - milliseconds) < 3_600_000;

type Verdict = { status?: number; answer: unknown; text?: string };
const STAND_INS: Record<keyof typeof CHAT_SERVICES, (body: any, query: URLSearchParams, bytes: number) => Verdict> = {
  slack: ({ text }) => (text ? { answer: "ok", text } : { status: 400, answer: "no_text" }),
  dingtalk({ msgtype, text }, query, bytes) {
    const timestamp = query.get("timestamp");
    const isSigned =
      isRecent(Number(timestamp)) && query.get("sign") === hmac(ROBOT_SECRET, `${timestamp}\n${ROBOT_SECRET}`);
    const errcode =
      query.get("key") !== "k"
        ? 400101
        : !isSigned
          ? 310000
          : msgtype !== "text"
            ? 400105
            : bytes > 20_000
              ? 460101
              : 0;
    return { answer: { errcode }, text: errcode ? undefined : text.content };
  },
  feishu({ msg_type, content, timestamp, sign }, _query, bytes) {
    const isSigned = isRecent(timestamp * 1000) && sign === hmac(`${timestamp}\n${ROBOT_SECRET}`, "");
    const code = !isSigned ? 19021 : msg_type !== "text" || bytes > 20_000 ? 9499 : 0;
    return { answer: { code }, text: code ? undefined : content.text };
  },
  wecom({ msgtype, text }) {
    const errcode = msgtype !== "text" ? 40008 : Buffer.byteLength(text.content) > 2048 ? 40058 : 0;
    return { answer: { errcode }, text: errcode ? undefined : text.content };
  },
};

async function startChat(type: keyof typeof STAND_INS, secret = ROBOT_SECRET) {
  const fails = task<{ with: string }>("fails", ({ data }) => Promise.reject(new Error(data.with)));
  const [{ s }, server] = [await startKit("memory:", { tasks: [fails] }), await startReceiver()];
  const chat = { s, requests: server.requests, posted: [] as string[], refusal: undefined as Verdict | undefined };
  server.answer = (response) => {
    const { body, url } = server.requests.at(-1)!;
    const {
      status = 200,
      answer,
      text,
    } = chat.refusal ??
    STAND_INS[type](JSON.parse(body), new URL(url!, server.url).searchParams, Buffer.byteLength(body));
    if (text) chat.posted.push(text);
    response.writeHead(status).end(typeof answer === "string" ? answer : JSON.stringify(answer));
  };
  const signs = type === "dingtalk" || type === "feishu";
  await s.alerts.putDestination("team", {
    type,
    url: `${server.url}/send?key=k`,
    dashboard: DASHBOARD,
    ...(signs && { secret }),
  });
  return chat;
}

describe.each(["slack", "dingtalk", "feishu", "wecom"] as const)("%s", (type) => {
  it("gets an alert that links to its run and mentions nobody", async () => {
    const { s, posted } = await startChat(type);
    const mentions = '<!channel> <@U1> <at user_id="all">all</at> @所有人 & 账';
    const { id } = await s.runs.schedule("fails", { data: { with: mentions } });
    await pass(s, "10s");
    const defused =
      type === "slack"
        ? '&lt;!channel&gt; &lt;@U1&gt; &lt;at user_id="all"&gt;all&lt;/at&gt; @所有人 &amp; 账'
        : '＜!channel> ＜＠U1> ＜at user_id="all">all＜/at> ＠所有人 & 账';
    expect(posted.map((text) => text.split("\n    "))).toEqual([
      [
        "[Carillon] fails (one-off) failed",
        defused,
        "Since 2027-03-01T00:00:00.000Z",
        `Pool default, task fails, host ${(await s.runs.get(id))!.host}`,
        `${DASHBOARD}#/runs/${id}`,
      ],
    ]);
    expect((await s.alerts.deliveries()).items).toMatchObject([{ state: "delivered" }]);
  });

  it("gets an outage as one message that accounts for every alert", async () => {
    const { s, posted } = await startChat(type);
    await s.runs.schedule(
      "fails",
      Array.from({ length: 30 }, (_, i) => ({ group: `g${i}`, data: { with: "错".repeat(300) } })),
    );
    await pass(s, "10s");
    expect(posted).toEqual([expect.stringMatching(/^\[Carillon\] 30 one-off tasks failed\n/)]);
    expect(posted[0]!.match(/#\/runs\//g)!.length + Number(/And (\d+) more/.exec(posted[0]!)![1])).toBe(30);
  });

  it("does not count any other server's 200 as a delivery, or repeat what it says", async () => {
    const chat = await startChat(type);
    chat.refusal = { answer: "<p>hunter2</p>" };
    expect(await chat.s.alerts.test()).toMatchObject([
      { error: `its answer is not one that ${type} gives; check the URL` },
    ]);
  });

  it("is sent no more than it takes, with a link, whatever the names and messages", () => {
    const { escape, longestText } = CHAT_SERVICES[type];
    const fits = (text: string) => Buffer.byteLength(escape(text)) <= longestText;
    const text = (most: number) =>
      fc
        .tuple(fc.constantFrom("a", "&", "@", "错", "\n"), fc.constantFrom(1, most))
        .map(([unit, length]) => unit.repeat(length));
    const time = "2027-03-01T00:00:00.000Z";
    const alert = fc.record({
      group: text(200),
      job: fc.option(text(200)),
      pool: text(200),
      task: text(200),
      message: text(300),
      kind: fc.constantFrom(...ALERT_KINDS),
      recoveredAt: fc.constantFrom(null, time),
    });
    const dashboard = `https://${"x".repeat(192)}`;
    const property = fc.property(fc.array(alert, { minLength: 1, maxLength: 40, size: "max" }), (alerts) => {
      const digest = emptyDigest();
      for (const each of alerts)
        addTo(digest, { ...each, runId: "r".repeat(40), count: 1e6, openedAt: time, lastAt: time });
      const described = describeWithin({ id: "", cluster: "c".repeat(20), at: 0, digest }, dashboard, fits);
      return fits(described) && described.includes(`${dashboard}/#/runs/`);
    });
    fc.assert(property, { seed: 1, numRuns: 25 });
  });
});

it("signs for Feishu as its guide's example does", () => {
  const body = CHAT_SERVICES.feishu.request("", new URL(DASHBOARD), "demo", 1599360473_000);
  expect(body).toMatchObject({ timestamp: "1599360473", sign: "l1N0gAcBjdwBvGm1xMjOF0XSyaLRpR7tuO5dHfhAYc8=" });
});

it.each([
  ["dingtalk", /secret, keyword or list of IP addresses does not match \(310000\)/],
  ["feishu", /secret does not match.*\(19021\)/],
] as const)("reports %s's refusal of a wrong secret, though its status is 200", async (type, error) => {
  const { s } = await startChat(type, "SECwrong");
  await s.runs.schedule("fails", { data: { with: "no" } });
  await pass(s, "10s");
  expect((await s.alerts.deliveries()).items).toMatchObject([
    { state: "sending", error: expect.stringMatching(error) },
  ]);
});

it("gives up on a message that Slack will never take", async () => {
  const chat = await startChat("slack");
  chat.refusal = { status: 403, answer: "action_prohibited" };
  await chat.s.runs.schedule("fails", { data: { with: "no" } });
  await pass(chat.s, "10s");
  expect((await chat.s.alerts.deliveries()).items).toMatchObject([
    { state: "failed", error: expect.stringContaining("(action_prohibited)") },
  ]);
});

it("waits out DingTalk's ten minutes, and then spaces the backlog", async () => {
  const chat = await startChat("dingtalk");
  const { s, requests, posted } = chat;
  chat.refusal = { answer: { errcode: 410100 } };
  await s.runs.schedule("fails", { group: "a", data: { with: "no" } });
  await pass(s, "10s");
  chat.refusal = undefined;
  await s.runs.schedule("fails", { group: "b", data: { with: "no" } });
  await pass(s, "5m", "299s");
  expect(requests).toHaveLength(1);
  await pass(s, "1s", "3s");
  expect(posted).toHaveLength(1);
  await pass(s, "1s");
  expect(posted).toHaveLength(2);
});

it("names the type to use for a robot's URL, and leaves alone hooks that take any JSON", () => {
  expect(whyNotWebhook("https://oapi.dingtalk.com/robot/send?access_token=x")).toContain("use the type dingtalk");
  expect(whyNotWebhook("https://hooks.slack.com/triggers/T/1/x")).toBeUndefined();
});
