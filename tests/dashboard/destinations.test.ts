import { expect, it } from "vitest";
import { startReceiver } from "../alerts/kit.js";
import { ADMIN_TOKEN, serve } from "../http/kit.js";
import { describeWith } from "../support/stores.js";
import { click, field, photograph, shows, useBrowser, visit } from "./browser.js";

describeWith(["chromium"], "the dashboard's alert destinations", () => {
  const open = useBrowser();

  it("can be each chat service, and show which are failing and why", async () => {
    const [{ scheduler }, robots] = [await serve(), await startReceiver()];
    const answers = { slack: "ok", dingtalk: '{"errcode":0}', feishu: '{"code":19021}', wecom: '{"errcode":0}' };
    robots.answer = (response) => response.end(answers[/\w+/.exec(robots.requests.at(-1)!.url!)![0] as "slack"]);
    const page = await open(scheduler, ADMIN_TOKEN, { viewport: { width: 1280, height: 800 } });
    const row = (name: string) => page.getByRole("row").filter({ hasText: name });
    await visit(page, "/alerts");
    for (const type of Object.keys(answers)) {
      await click(page, "New destination");
      await field(page, "Name").fill(`team-${type}`);
      await field(page, "Type").selectOption(type);
      await field(page, "URL").fill(`${robots.url}/${type}`);
      if (type === "dingtalk" || type === "feishu") await field(page, "Signing secret").fill("SEC0123");
      await click(page, "Save");
      await row(`team-${type}`).getByRole("button", { name: "Test" }).click();
      await shows(page, `The test ${type === "feishu" ? "did not reach" : "reached"} "team-${type}"`);
    }
    expect(robots.requests.map(({ url, body }) => /sign[="]/.test(url + body))).toEqual([false, true, true, false]);
    await row("team-slack").getByText("Working").waitFor();

    const monitor = await startReceiver();
    monitor.answer = (response) => response.writeHead(404).end();
    await scheduler.alerts.putDestination("monitor", { type: "heartbeat", url: monitor.url });
    await row("monitor").getByText("it answered with status 404").waitFor();
    await photograph(page, "destinations");
    await visit(page, "/jobs");
    await shows(page, "not reaching monitor, team-feishu");
    await photograph(page, "destinations-notice");
    await field(page, "Language").selectOption("zh");
    await page.setViewportSize({ width: 390, height: 800 });
    await page.getByRole("link", { name: "查看原因" }).click();
    await row("team-feishu").getByText("机器人的密钥不匹配").waitFor();
    await photograph(page, "destinations-phone");
  });
});
