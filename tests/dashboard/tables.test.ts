import { expect, it } from "vitest";
import { ADMIN_TOKEN, serve } from "../http/kit.js";
import { describeWith } from "../support/stores.js";
import { photograph, shows, useBrowser, visit } from "./browser.js";

describeWith(["chromium"], "the dashboard's tables", () => {
  const open = useBrowser();

  it("keep room for schedules beside a long name, and open to show what a phone hides", async () => {
    const { scheduler } = await serve();
    const triggers = [{ cron: "0 9 1 6 *" }];
    await scheduler.jobs.put([
      { name: "short", triggers },
      { name: "reconcile-the-ledger-".repeat(4), executor: "a-pool-with-a-long-name-".repeat(3), triggers },
    ]);
    await scheduler.tokens.create({ name: "deploy", role: "operator", groups: ["billing", "reports"] });
    const page = await open(scheduler, ADMIN_TOKEN, { viewport: { width: 1280, height: 800 } });
    await visit(page, "/jobs");
    const schedule = page.getByRole("row", { name: /short/ }).getByRole("cell", { name: /09:00/ });
    expect(await schedule.evaluate((cell: any) => cell.scrollWidth <= cell.clientWidth)).toBe(true);
    // A row of one line is 36 px high, and one of two about 55.
    expect((await schedule.boundingBox())!.height).toBeLessThan(60);
    await photograph(page, "long-name");

    await page.setViewportSize({ width: 390, height: 800 });
    for (const [path, row, hidden] of [
      ["/tokens", /deploy/, "billing, reports"],
      ["/audit", /deploy/, /reports/],
      ["/jobs", /reconcile/, "Run now"],
    ] as const) {
      await visit(page, path);
      await page.getByRole("row", { name: row }).getByRole("button", { name: "Details" }).click();
      const { x, width } = (await page.getByRole("definition").getByText(hidden).first().boundingBox())!;
      expect(x + width).toBeLessThan(390);
      await photograph(page, `opened-${path.slice(1)}`);
    }
  });

  it("offer an operator only the changes that the scheduler would allow", async () => {
    const { scheduler } = await serve();
    await scheduler.jobs.put([
      { group: "theirs", name: "first", triggers: [{ cron: "0 9 1 6 *" }] },
      { group: "mine", name: "own" },
      { group: "mine", name: "after", triggers: [{ dependsOn: [{ group: "theirs", name: "first" }] }] },
      { group: "mine", name: "elsewhere", executor: "payroll" },
    ]);
    const access = { role: "operator", groups: ["mine"], pools: ["default"] } as const;
    const page = await open(scheduler, (await scheduler.tokens.create({ name: "team", ...access })).secret);
    await visit(page, "/jobs");
    await shows(page, "elsewhere");
    const offered = (name: RegExp) => page.getByRole("row", { name }).locator(".controls > *").allInnerTexts();
    expect(await offered(/own/)).toEqual(["Run now", "Pause", "Edit"]);
    expect(await offered(/mine\/ ?after/)).toEqual(["Run now", "Pause"]);
    expect(await offered(/elsewhere/)).toEqual(["Pause"]);
    await visit(page, "/jobs/mine/after/edit");
    await shows(page, 'waits for one in the group "theirs"');
    await visit(page, "/jobs/mine/elsewhere");
    await shows(page, 'you lack its pool "payroll"');
    await photograph(page, "not-editable");
  });
});
