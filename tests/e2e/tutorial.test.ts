/** Follows the tutorial block by block, in a real shell. Only the ports and the database's URL are replaced. */
import { appendFileSync, chmodSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/index.js";
import { click, photograph, shows, useBrowser } from "../dashboard/browser.js";
import { folderWith, ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { CLI, freePort, TestProcess } from "../support/process.js";
import { describeWith, freshUrl } from "../support/stores.js";

/** A folder as `npm install carillon pg` leaves it. package.test.ts tests the installation itself. */
function installedProject(): string {
  const bin = "node_modules/.bin/carillon";
  const folder = folderWith({ "package.json": "{}", [bin]: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(join(folder, bin), 0o755);
  symlinkSync(ROOT, join(folder, "node_modules/carillon"));
  symlinkSync(join(ROOT, "node_modules/pg"), join(folder, "node_modules/pg"));
  return folder;
}

/** Gives a function that types a script into one lasting shell, and resolves to what it printed. */
function openTerminal(cwd: string) {
  const shell = new TestProcess("bash", ["-e"], { cwd, orphanSignal: "SIGTERM" });
  shell.child.stdin.write(`trap 'kill -9 $(jobs -p) || true' EXIT\nnpx() { "node_modules/.bin/$@"; }\n`);
  onTestFinished(async () => {
    await shell.kill("SIGTERM");
  });
  return async (script: string): Promise<string> => {
    const from = shell.output.length;
    shell.child.stdin.write(`${script}\necho "<done>"\n`);
    return (await shell.waitFor(/([^]*)<done>\n/, { from }))[1];
  };
}

describeWith(["postgres", "chromium"], "the tutorial", () => {
  const open = useBrowser();

  it("leads from a first task to two nodes on PostgreSQL, one of them killed", async () => {
    const [store, firstPort, secondPort] = await Promise.all([freshUrl("postgres"), freePort(), freePort()]);
    const blocks = codeBlocks(
      readFileSync(join(ROOT, "docs/start/tutorial.md"), "utf8")
        .replace(/postgres:\/\/\S+/, () => store)
        .replace(/:742([01])\b/g, (_, last) => `:${last === "0" ? firstPort : secondPort}`),
    );
    const cwd = installedProject();
    const type = openTerminal(cwd);
    const next = (text: string) => {
      expect(blocks[0].code).toContain(text);
      return blocks.shift()!.code;
    };
    const saveNext = () => {
      const { info, code } = blocks.shift()!;
      const [, how, name] = info.split(" ");
      (how === "append" ? appendFileSync : writeFileSync)(join(cwd, name), code);
    };

    next("npm install carillon pg");
    saveNext();
    const dev = new TestProcess("sh", ["-c", next("carillon dev").replace("npx ", "exec node_modules/.bin/")], {
      cwd,
      env: { CARILLON_LISTEN: `127.0.0.1:${await freePort()}` },
      orphanSignal: "SIGTERM",
    });
    onTestFinished(async () => {
      await dev.kill("SIGTERM");
    });
    await dev.waitFor(/Dashboard: /);
    expect(await type(next("runs schedule"))).toMatch(/receipt for order 42[^]*succeeded.*"sent"/);

    const from = dev.output.length;
    saveNext();
    const [, url, token] = await dev.waitFor(/prices[^]*Dashboard: (\S+)\/#token=(\S+)\n/, { from });
    await type(next("jobs run"));
    const page = await open({ url }, token);
    await dev.waitFor(/prices failed.*will be retried[^]*prices failed/);
    await dev.waitFor(/Tick for/);
    await page.getByRole("navigation").getByRole("link", { name: "Runs" }).click();
    await page.getByRole("link", { name: "Failed", exact: true }).click();
    await page.getByRole("table").getByRole("link", { name: "prices" }).first().click();
    await shows(page, "ENOENT");
    await type(next("prices.csv"));
    await click(page, "Retry");
    await shows(page, "tea,4.50");
    await shows(page, "Succeeded");
    await photograph(page, "tutorial-retried");
    await page.close();
    await dev.kill("SIGINT");

    next("createdb");
    await type(next("--name first"));
    saveNext();
    expect(await type(next("node order.mjs"))).toBe(next("ROLLBACK"));

    const client = connect({ store });
    onTestFinished(() => client.close());
    await type(next("--name second"));
    const working = async () =>
      (await client.nodes.list()).filter((node) => node.shards.length > 0 && node.executors > 0);
    await expect.poll(working, { interval: 200 }).toHaveLength(2);
    expect((await type(next("carillon nodes"))).match(/(first|second) +active/g)).toHaveLength(2);

    const latestTick = async () => {
      const { items } = await client.runs.list({ job: "tick", state: "succeeded" });
      return items.length > 0 ? Date.parse(items[0].scheduledAt) : 0;
    };
    await expect.poll(latestTick, { interval: 200 }).toBeGreaterThan(0);
    await type(next("kill -9"));
    await expect.poll(latestTick, { interval: 200 }).toBeGreaterThan(Date.now());
    await expect
      .poll(async () => (await working()).map(({ label, shards }) => [label, shards.length]), { interval: 200 })
      .toEqual([["second", 120]]);
    const listed = await type(next("runs list"));
    const times = [...listed.matchAll(/(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)/g)].map(([, day, time]) =>
      Date.parse(`${day}T${time}Z`),
    );
    expect(new Set(times.slice(1).map((time, index) => times[index] - time)), listed).toEqual(new Set([2000]));
    expect(listed).not.toMatch(/failed|lost|misfired|skipped/);

    await type(`${next("kill $SECOND")}wait $SECOND`);
    expect(blocks).toEqual([]);
  });
});
