import { expect, it } from "vitest";
import { task } from "../../src/index.js";
import { click, photograph, shows, useBrowser, visit } from "../dashboard/browser.js";
import { ADMIN_TOKEN, echo, serve } from "../http/kit.js";
import { runCli } from "../support/process.js";
import { describeWith } from "../support/stores.js";

/** A parent of twelve, of which the first sleeps after a child of its own, and the last has failed. */
async function startTree() {
  const region = task<number, number>("region", async ({ step, data }) => {
    if (data === 11) throw new Error("the <b>ledger</b> is locked");
    if (data > 0) return data;
    await step.call("check", echo, { data: "fine" });
    return step.sleep("cool off", "1h").then(() => 0);
  });
  const report = task("report", async ({ step }) => {
    const regions = await step.run("list", () => [...Array(12).keys()]);
    return step.call(
      "totals",
      region,
      regions.map((data) => ({ data })),
    );
  });
  const server = await serve({ tasks: [report, region, echo] });
  const { runs } = server.scheduler;
  const { id } = await runs.schedule(report);
  await expect.poll(async () => (await runs.steps(id))[1]?.children?.ended).toBe(11);
  const [first] = (await runs.children(id, { step: "totals" })).items;
  await expect.poll(async () => (await runs.get(first!))!.postponed?.steps).toEqual(["cool off"]);
  const cli = (line: string) =>
    runCli(line.split(" "), { env: { CARILLON_URL: server.url, CARILLON_TOKEN: ADMIN_TOKEN } });
  return { ...server, id, first: first!.id, cli };
}

it("prints a run's steps and children, and waits for a run, on the command line", async () => {
  const { id, first, cli, scheduler } = await startTree();
  const [parent, child, failed] = await Promise.all([
    cli(`runs get ${id}`),
    cli(`runs get ${first}`),
    cli(`runs children ${id} totals --only failed`),
  ]);
  expect(failed.stdout).toMatch(/^INDEX.*\n11 +\S+ +failed .*is locked\n$/);
  expect(parent.stdout).toMatch(/Waiting for +the step "totals"/);
  expect(parent.stdout).toMatch(
    /totals +call +waiting .*11 of 12 region ended, 1 with no result\n +\[11\] \S+ +failed .*is locked\n +and 11 more/,
  );
  expect(child.stdout).toMatch(/\n +\[0\] \S+ +succeeded .*"fine"\ncool off +sleep +waiting .*until 20/);
  const waited = cli(`runs wait ${first}`);
  await scheduler.runs.cancel(id);
  expect(await waited).toMatchObject({ code: 1, stdout: expect.stringContaining("region cancelled") });
});

describeWith(["chromium"], "a run's page", () => {
  const open = useBrowser();

  it("shows the tree of its steps and children", async () => {
    const tree = await startTree();
    const page = await open(tree, ADMIN_TOKEN);
    await visit(page, `/runs/${tree.id}`);
    await shows(page, "11 / 12");
    await shows(page, "the <b>ledger</b> is locked");
    await click(page, "All");
    await click(page, "region #0");
    await click(page, "check");
    await shows(page, '"fine"');
    await photograph(page, "run-steps");
    await click(page, "With no result");
    await page.getByRole("link", { name: "region #11" }).click();
    await page.getByRole("link", { name: "totals #11" }).click();
    await shows(page, "waiting for its step totals");
  });
});
