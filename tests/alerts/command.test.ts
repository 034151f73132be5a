import { expect, it } from "vitest";
import { startKit } from "../scheduler/kit.js";
import { runCli } from "../support/process.js";
import { pass, SECRET, startMailServer, startReceiver } from "./kit.js";

it("sets, tests, lists and deletes from the command line, with honest exit codes", async () => {
  const { s } = await startKit("memory:", { listen: "127.0.0.1:0" });
  const [hook, smtp] = [await startReceiver(), await startMailServer()];
  const { secret } = await s.tokens.create({ name: "admin", role: "admin" });
  const env = { CARILLON_URL: s.url!, CARILLON_TOKEN: secret, CARILLON_ALERTS_SET_SIGNING_SECRET: SECRET };
  const alerts = (words: string) => runCli(["alerts", ...words.split(" ")], { env });
  const says = (code: number, stream: string, pattern: RegExp) => ({ code, [stream]: expect.stringMatching(pattern) });

  expect(await alerts("test")).toMatchObject(says(1, "stderr", /no destination to test/));
  expect(await alerts("set x")).toMatchObject(says(2, "stderr", /exactly one of/));
  expect(await alerts(`set ops --webhook ${hook.url}/key`)).toMatchObject({ code: 0 });
  const mail = `--smtp ${smtp.email.url} --from a@example.com --to b@example.com,c@example.com --group billing`;
  expect(await alerts(`set mail ${mail}`)).toMatchObject({ code: 0 });
  expect(await alerts("destinations")).toMatchObject(says(0, "stdout", /c@example.com +billing.*\nops +webhook/));

  hook.answer = (response) => response.writeHead(404).end();
  expect(await alerts("test")).toMatchObject(says(1, "stdout", /mail +sent\nops +it answered with status 404/));
  expect(hook.payloads()).toMatchObject([{ type: "alerts.test" }]);
  expect(smtp.mails).toMatchObject([{ subject: "[Carillon] This is a test" }]);

  await s.runs.schedule("work", { data: { fails: 1 } });
  await pass(s, "10s");
  expect(await alerts("--kind failed")).toMatchObject(says(0, "stdout", /work \(one-off\) +failed.*attempt 1 failed/));
  expect(JSON.parse((await alerts("deliveries ops --json")).stdout)).toMatchObject([{ state: "sending" }]);
  expect(await alerts("delete ops")).toMatchObject({ code: 0 });
  expect(await s.alerts.destinations()).toMatchObject([{ name: "mail" }]);

  expect(await alerts(`set team --feishu ${hook.url}`)).toMatchObject(says(2, "stderr", /not a webhook's/));
  await alerts(`set team --feishu ${hook.url} --signing-secret robot --dashboard ${s.url}`);
  expect(await s.alerts.destinations()).toMatchObject([{}, { type: "feishu", dashboard: s.url }]);
}, 120_000);
