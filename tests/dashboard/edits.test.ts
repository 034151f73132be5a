import type { Page } from "playwright-core";
import { expect, it, test } from "vitest";
import { merge } from "../../dashboard/pages/editor-merge.js";
import { ADMIN_TOKEN, serve } from "../http/kit.js";
import { describeEachStore, describeWith } from "../support/stores.js";
import { click, field, photograph, shows, useBrowser, visit } from "./browser.js";

const jobPage = (page: Page) => page.getByRole("region", { name: "History" }).waitFor();
const previewOf = (page: Page, index = 0) => page.locator(".preview").nth(index);

test("two edits are combined field by field, and mine is kept where both changed one", () => {
  const a = { name: "a", cron: "1" };
  const base = { timeout: "1m", hosts: ["x", "y"], data: { list: [1] }, triggers: [a, { name: "b" }] };
  const mine = {
    timeout: "2m",
    hosts: ["x", "m"],
    data: { list: [1, 2] },
    triggers: [{ ...a, cron: "2" }, { name: "b" }, {}],
  };
  const theirs = { timeout: "3m", hosts: ["x", "y", "t"], data: { list: [3] }, triggers: [{ ...a, jitter: "1m" }] };
  expect(merge<object>(base, mine, theirs)).toEqual({
    value: {
      timeout: "2m",
      hosts: ["x", "t", "m"],
      data: { list: [1, 2] },
      triggers: [{ ...a, cron: "2", jitter: "1m" }, {}],
    },
    taken: ["hosts", "triggers.a.jitter", "triggers.b"],
    clashes: ["timeout", "data.list"],
  });
});

describeWith(["chromium"], "editing in the dashboard", () => {
  const open = useBrowser();

  describeEachStore(
    "two tabs on two nodes",
    (store) =>
      it("lose neither of two saves at once, of a job or a calendar", async () => {
        const url = await store.freshUrl();
        const [{ scheduler: s }, { scheduler: other }] = [await serve({ store: url }), await serve({ store: url })];
        await s.jobs.put({ name: "echo" });
        await s.calendars.put("off", { dates: ["2027-10-01"] });
        const tabs = [await open(s, ADMIN_TOKEN), await open(other, ADMIN_TOKEN)];

        /** Holds both requests until each has been made, and has the tab that loses combine the changes. */
        const saveTogether = async (path: string) => {
          const waiting: (() => void)[] = [];
          const answers = tabs.map(async (tab) => {
            await tab.route(path, async (route) => {
              if (route.request().method() === "PUT" && waiting.length < 2)
                await new Promise<void>((go) => waiting.push(go) === 2 && waiting.forEach((each) => each()));
              await route.continue();
            });
            const answer = tab.waitForResponse((response) => response.request().method() === "PUT");
            await click(tab, "Save");
            return (await answer).status();
          });
          const statuses = await Promise.all(answers);
          expect(statuses.toSorted((a, b) => a - b)).toEqual([200, 409]);
          const loser = tabs[statuses.indexOf(409)];
          await photograph(loser, `conflict-${path.length}`, false);
          await click(loser, "Combine their changes with mine");
          await shows(loser, "Their changes are now in the form");
          await click(loser, "Save");
        };

        for (const tab of tabs) await visit(tab, "/jobs/default/echo/edit");
        await field(tabs[0], "Timeout").fill("5m");
        await field(tabs[1], "Description").fill("From the other tab");
        await saveTogether("**/api/v1/jobs");
        await expect.poll(() => s.jobs.get("echo")).toMatchObject({ timeout: "5m", description: "From the other tab" });

        for (const [i, tab] of tabs.entries()) {
          await jobPage(tab);
          await visit(tab, "/calendars/off");
          await click(tab, "Edit");
          await field(tab, "Excludes").fill(`2027-10-01\n2027-10-0${i + 2}`);
        }
        await saveTogether("**/api/v1/calendars/off");
        await expect
          .poll(async () => (await s.calendars.get("off"))!.definition.dates!.toSorted())
          .toEqual(["2027-10-01", "2027-10-02", "2027-10-03"]);
      }),
    { kinds: ["postgres"] },
  );

  it("keeps all that is entered for a new job", async () => {
    const { scheduler: s } = await serve();
    await s.calendars.put("office", { workingDays: {} });
    const page = await open(s, ADMIN_TOKEN);
    await visit(page, "/jobs/new");
    await field(page, "Name").fill("echo");
    await field(page, "Description").fill("One\nTwo");
    await field(page, "Time zone").fill("Asia/Shanghai");
    await field(page, "office").check();
    await field(page, "Cron expression").fill("0 30 2 * * ?");
    await field(page, "Pattern").selectOption("Every hour");
    await field(page, "Pattern").selectOption("Monday to Friday");
    await field(page, "Kind").selectOption("dependsOn");
    await field(page, "Find a job").press("Enter");
    await field(page, "Kind").selectOption("cron");
    await shows(page, "At 02:30, on the working days of office (Asia/Shanghai)");
    expect(await page.getByRole("alert").count()).toBe(0);

    await click(page, "Edit as JSON");
    await field(page, "JSON").fill('{ "name": "echo", "retry": 3 }');
    await click(page, "Use this");
    await shows(page, 'write { "maxAttempts": 3 }');
    await click(page, "Close");

    await visit(page, "/jobs");
    await shows(page, "There are no jobs yet");
    await page.reload();
    await visit(page, "/jobs/new");
    await shows(page, "These are the changes that you left unsaved");
    await photograph(page, "editor-draft");
    await click(page, "Create");
    await jobPage(page);
    expect(await s.jobs.get("echo")).toMatchObject({
      description: "One\nTwo",
      triggers: [{ cron: "30 2 * * MON-FRI", timeZone: "Asia/Shanghai", exclude: ["office"] }],
    });

    await visit(page, "/jobs/new");
    expect(await field(page, "Name").inputValue()).toBe("");
    await field(page, "Name").fill("private");
    await click(page, "Sign out");
    await field(page, "Token").waitFor();
    expect(await page.evaluate("JSON.stringify(sessionStorage)")).not.toContain("private");
  });

  it("previews what saving does, and carries a pause only where it belongs", async () => {
    const { scheduler: s } = await serve();
    await s.jobs.apply({
      source: "file",
      jobs: [{ name: "echo", triggers: [{ every: "1000d", startAt: "2090-01-01" }] }],
    });
    await s.triggers.pause("echo", "every");
    const page = await open(s, ADMIN_TOKEN);
    await visit(page, "/jobs/default/echo/edit");
    await previewOf(page).getByText("It is paused").waitFor();
    await field(page, "Take it over").check();
    await click(page, "Save");
    await jobPage(page);
    expect((await s.jobs.get("echo"))!.status.source).toBeNull();

    await s.jobs.pause("echo");
    await page.getByRole("link", { name: "Copy" }).click();
    expect(await field(page, "Start the copy paused too").isChecked()).toBe(true);
    await click(page, "Create");
    await jobPage(page);
    expect((await s.triggers.list("echo-copy"))[0].pausedBy).toEqual(["trigger", "job"]);

    await s.jobs.resume("echo");
    await visit(page, "/jobs/default/echo/edit");
    await click(page, "Remove this trigger");
    for (const kind of ["every", "at"]) {
      await click(page, "Add a trigger");
      await field(page, "Kind").last().selectOption(kind);
    }
    await field(page, "Every").fill("1d");
    await field(page, "At").fill("2020-01-01");
    await previewOf(page, 1).getByText("the job runs as soon as you save").waitFor();
    expect(await previewOf(page).locator("li").first().innerText()).toMatch(/in (1d|23h 59m)$/);
    await photograph(page, "editor-preview");
    await click(page, "Save");
    await jobPage(page);
    expect((await s.triggers.list("echo"))[0]).toMatchObject({ state: "scheduled", lastFireAt: null });
  });

  it("shows a job's history, says that it is deleted, and restores a version", async () => {
    const { scheduler: s } = await serve();
    const job = { group: "billing", name: "settle", task: "echo", triggers: [{ cron: "0 2 * * *" }] };
    await s.jobs.put({ ...job, timeout: "5m", description: "One\nTwo" });
    await s.jobs.put({ ...job, timeout: "10m", data: { region: "east" }, triggers: [{ cron: "0 3 * * *" }] });
    await s.groups.pause("billing");
    await s.groups.resume("billing");
    const page = await open(s, ADMIN_TOKEN);
    await visit(page, "/audit?target=billing/settle");
    await shows(page, "5m → 10m");
    await shows(page, '"One\\nTwo" → (none)');
    await page.getByRole("link", { name: "billing/settle" }).first().click();
    await shows(page, "Paused its group");
    await s.jobs.delete(job);
    await shows(page, "This job has been deleted");
    expect(await page.locator("main").innerText()).not.toMatch(/Scheduled|Run now/);
    await page
      .getByRole("row", { name: /Created/ })
      .getByRole("button", { name: "Restore" })
      .click();
    await shows(page, "This brings the job back");
    await page.getByRole("dialog").getByRole("button", { name: "Restore" }).click();
    await shows(page, "Restored version 1");
    expect(await s.jobs.get(job)).toMatchObject({ timeout: "5m", status: { version: 4 } });
  });

  it("makes a calendar of working days from pasted dates and a file, and shows its months", async () => {
    const { scheduler: s } = await serve();
    const page = await open(s, ADMIN_TOKEN);
    await visit(page, "/calendars");
    await click(page, "New calendar");
    await field(page, "Name").fill("office");
    await field(page, "Holidays").fill("1/10/2098");
    await shows(page, "could have its day or its month first");
    await field(page, "Holidays").fill("Date\tName\n2098/10/1\t国庆节\n2098/10/11\t补班");
    await shows(page, "1 holiday and 1 make-up day");
    await page.keyboard.press("Escape");
    await click(page, "New calendar");
    const event = "BEGIN:VEVENT\nDTSTART;VALUE=DATE:20980101\nDTEND;VALUE=DATE:20980103\nEND:VEVENT";
    const buffer = Buffer.from(`\ufeffBEGIN:VCALENDAR\n${event}\nEND:VCALENDAR`, "utf16le");
    await field(page, "Add from a file").setInputFiles({ name: "a.ics", mimeType: "text/calendar", buffer });
    await page.getByTitle("2098-01-02: Holiday").waitFor();
    await click(page, "Save");
    await page.getByRole("link", { name: "office" }).click();
    for (const day of ["2098-10-01: Holiday", "2098-10-11: Make-up working day", "2098-10-12: Not worked"])
      await page.getByTitle(day).waitFor();
    expect((await s.calendars.get("office"))!.definition).toEqual({
      workingDays: { holidays: ["2098-01-01", "2098-01-02", "2098-10-01"], makeUp: ["2098-10-11"] },
    });
  });
});
