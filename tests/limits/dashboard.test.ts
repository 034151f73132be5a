import { expect, it } from "vitest";
import { click, field, photograph, shows, useBrowser, visit } from "../dashboard/browser.js";
import { ADMIN_TOKEN } from "../http/kit.js";
import { startKit } from "../scheduler/kit.js";
import { describeWith } from "../support/stores.js";

describeWith(["chromium"], "the dashboard", () => {
  const open = useBrowser();

  it("shows each limit's use and backlog, and what a run waits for, and overrides a limit", async () => {
    const { s, calls } = await startKit("memory:", { listen: "127.0.0.1:0", adminToken: ADMIN_TOKEN });
    const limits = [
      { concurrency: 2, by: "tenant" },
      { name: "mail-api", rate: 3, per: "1h" },
    ];
    const tenants = [...Array(40).fill("acme"), "<b>north</b>", "a-tenant-with-a-long-name-".repeat(4), undefined];
    const runs = await s.runs.schedule(
      "work",
      tenants.map((tenant, i) => ({ limits, data: { tenant, takes: "1h" }, in: `${i}ms` })),
    );
    await s.advance("1s");
    const page = await open(s, ADMIN_TOKEN, { viewport: { width: 1280, height: 800 } });
    await visit(page, `/runs/${runs[5]!.id}`);
    await shows(page, 'It is waiting for the limit "task work" (2 at once for each tenant), with 2 in use for "acme".');
    await photograph(page, "limits-run");

    await visit(page, "/limits");
    await page.getByRole("row", { name: /acme.*2 \/ 2 38/ }).waitFor();
    await page.getByRole("row", { name: /<b>north<\/b>.*1 \/ 2 0/ }).waitFor();
    await click(page, "Override");
    await field(page, "Starts").fill("4");
    await photograph(page, "limits-dialog");
    await click(page, "Override");
    await shows(page, "It is overridden. The code says 3 per 1h.");
    await s.settle();
    expect(calls).toHaveLength(4);
    await photograph(page, "limits");

    await click(page, "Reset");
    await shows(page, "mail-api: 3 per 1h");
  });
});
