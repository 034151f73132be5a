import type { Page } from "playwright-core";
import { expect, it } from "vitest";
import { ADMIN_TOKEN, serve } from "../http/kit.js";
import { describeWith } from "../support/stores.js";
import { click, field, photograph, shows, useBrowser, visit } from "./browser.js";

/** What the field that has the keyboard is marked with. */
const complaintAt = (page: Page, label: string) =>
  field(page, label).and(page.locator("[aria-invalid=true]:focus")).locator("+ small").innerText();

describeWith(["chromium"], "the dashboard's forms and buttons", () => {
  const open = useBrowser();

  it("act once on a double click, and leave no toast on another page", async () => {
    const { scheduler } = await serve();
    await scheduler.jobs.put({ name: "echo", data: {}, triggers: [{ cron: "0 9 1 6 *" }] });
    const page = await open(scheduler, ADMIN_TOKEN);
    await visit(page, "/jobs/default/echo");
    await click(page, "Run now");
    // Both come before the page can draw the button as disabled.
    await page
      .getByRole("button", { name: "Run", exact: true })
      .evaluate((button: any) => [button.click(), button.click()]);
    await page.getByRole("link", { name: "Open the job" }).click();

    // The second click comes after the answer to the first.
    const button = (name: string) => page.locator(".page-head").getByRole("button", { name });
    await button("Pause").click();
    await button("Resume").dispatchEvent("click", { detail: 2 });
    await scheduler.cluster.pause();
    await button("Resume").click();
    await shows(page, "It is still held by a pause");
    const { items } = await scheduler.audit.list({ actor: "admin" });
    expect(items.map(({ operation }) => operation)).toEqual(["jobs.resume", "jobs.pause", "jobs.run"]);

    await visit(page, "/calendars");
    await shows(page, "There are no calendars");
    expect(await page.getByRole("status").innerText()).toBe("");
  });

  it("say what is wrong at the field that it concerns, in the reader's language", async () => {
    const { scheduler } = await serve();
    const page = await open(scheduler, ADMIN_TOKEN);
    await visit(page, "/jobs/new");
    await field(page, "Name").fill("a");
    await field(page, "Attempts in all").fill("2");
    await field(page, "Longest wait").fill("soon");
    await click(page, "Create");
    expect(await complaintAt(page, "Longest wait")).toMatch(/^"soon" is not a duration/);
    expect(await page.getByRole("alert").innerText()).toBe("Correct what is marked.");
    await field(page, "Kind").selectOption("dependsOn");
    await page.getByRole("group", { name: "Waits for" }).getByText("must name a job to wait for").waitFor();
    await photograph(page, "editor-complaints");

    await visit(page, "/calendars");
    await click(page, "New calendar");
    await field(page, "Name").fill("off");
    await field(page, "Holidays").fill("2027-02-30");
    await click(page, "Save");
    expect(await complaintAt(page, "Holidays")).toMatch(/^line 1: "2027-02-30" is not a date that exists/);

    await visit(page, "/tokens");
    await field(page, "Language").selectOption("zh");
    await click(page, "新建令牌");
    await field(page, "名称").fill("admin");
    await click(page, "创建");
    expect(await complaintAt(page, "名称")).toMatch(/^已有名为“admin”的有效令牌/);
    await photograph(page, "token-complaint");
  });
});
