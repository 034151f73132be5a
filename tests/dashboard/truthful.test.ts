/** What the pages say when their data is old, or when a list or a filter could mislead. */
import type { Page } from "playwright-core";
import { expect, it, onTestFinished } from "vitest";
import { at, startKit } from "../scheduler/kit.js";
import { startProxy } from "../support/proxy.js";
import { describeWith } from "../support/stores.js";
import { click, field, photograph, shows, tokenOf, useBrowser, visit } from "./browser.js";

const start = async () => (await startKit("memory:", { listen: "127.0.0.1:0" })).s;
const headline = (page: Page, name: string) => page.getByRole("heading", { level: 1, name }).waitFor();

describeWith(["chromium"], "what the dashboard claims", () => {
  const open = useBrowser();

  it("owns up while the scheduler is frozen, and recovers by itself", async () => {
    const s = await start();
    const names = Array.from({ length: 30 }, (_, i) => `report-${i}`);
    await s.jobs.put(names.map((name) => ({ name, task: "work", triggers: [{ cron: "0 9 * * *" }] })));
    const proxy = await startProxy(Number(new URL(s.url!).port));
    onTestFinished(() => proxy.stop());
    const page = await open({ url: proxy.through(s.url!) }, await tokenOf(s, "operator"));
    await page.clock.install();
    await page.reload();
    await headline(page, "Nothing is failing");

    proxy.blackHole();
    await page.clock.runFor(9000);
    await headline(page, "Cannot tell what is failing");
    await shows(page, "Out of date");
    await page.getByRole("button", { name: "No answer" }).waitFor();
    await photograph(page, "stale");

    await visit(page, "/nodes");
    await click(page, "Pause everything");
    await click(page, "Pause everything");
    await page.clock.runFor(21_000);
    await shows(page, "The change may still take effect");

    await visit(page, "/forecast");
    proxy.refuse();
    await page.locator("main > .notice", { hasText: "cannot be reached" }).waitFor();
    proxy.heal();
    await page.clock.runFor(3000);
    await page.getByRole("button", { name: "Live" }).waitFor();
    await click(page, "Which jobs");
    expect((await page.getByRole("dialog").getByRole("link").allInnerTexts()).sort()).toEqual(names.sort());
    await photograph(page, "forecast-advice", false);

    await s.groups.delete("default");
    await page.clock.runFor(60_000);
    await shows(page, "Nothing is due");
  });

  it("filters runs by a whole day, and retries just those that it counted", async () => {
    const s = await start();
    const data = { fails: 1 };
    await s.jobs.put({ group: "billing", name: "settle", task: "work", data, triggers: [{ cron: "30 11,23 * * *" }] });
    await s.runs.schedule("work", { group: "mail", data });
    await s.advance("3d");
    const page = await open(s, await tokenOf(s, "operator"));
    const rows = () => page.locator("tbody tr").count();

    await visit(page, "/runs?state=failed");
    await field(page, "Job").fill(" mail/work ");
    await click(page, "Look for the task mail/work");
    await expect.poll(rows).toBe(1);
    await visit(page, "/runs?state=failed&job=billing/settle");
    await expect.poll(rows).toBe(6);
    await field(page, "From (Europe/Berlin)").pressSequentially("03");
    await shows(page, "The date is incomplete");
    for (const end of ["From", "To"]) await field(page, `${end} (Europe/Berlin)`).fill("2027-03-02");
    await expect.poll(rows).toBe(2);
    await photograph(page, "runs-filtered");

    await click(page, "Retry all that fit");
    await shows(page, "2027-03-02 00:00:00 – 2027-03-02 23:59:59 (Europe/Berlin)");
    await shows(page, "This applies to 2 runs");
    await photograph(page, "runs-bulk", false);
    await click(page, "Retry 2 runs");
    await shows(page, "Retried 2 runs");
    await s.settle();
    const retried = (await s.runs.list({ state: "succeeded" })).items.map((run) => run.scheduledAt);
    expect(retried.sort()).toEqual(["2027-03-01T23:30:00.000Z", "2027-03-02T11:30:00.000Z"]);
  });

  it("lists a running backfill behind newer ones, and says what a paused job owes", async () => {
    const s = await start();
    await s.jobs.put({ name: "j", task: "work", triggers: [{ cron: "0 * * * *" }] });
    const slow = await s.backfills.start("j", { from: at(-86_400), to: at(-60), rate: 0.00001 });
    for (let day = 2; day < 9; day++) {
      await s.advance("1s");
      await s.backfills.start("j", { from: at(-86_400 * day), to: at(-86_400 * day) });
    }
    await s.advance("1s");
    await s.jobs.pause("j");
    await s.advance("12h5m");
    const page = await open(s, await tokenOf(s, "operator"));
    await visit(page, "/jobs/default/j");
    const backfills = page.getByRole("region", { name: "Backfills" });
    await backfills.getByRole("button", { name: "Cancel" }).click();
    await expect.poll(async () => (await s.backfills.get(slow))!.state).toBe("cancelled");
    await click(page, "Show older");
    await expect.poll(() => backfills.locator("tbody tr").count()).toBe(8);

    await click(page, "Backfill");
    await shows(page, "The job still owes 12 instants");
    await photograph(page, "backfill-paused", false);
  });
});
