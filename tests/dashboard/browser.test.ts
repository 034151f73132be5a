import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Page } from "playwright-core";
import { expect, it, onTestFinished } from "vitest";
import { startScheduler, task } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { describeWith } from "../support/stores.js";
import { click, field, photograph, shows, tokenOf, useBrowser, visit } from "./browser.js";
import { startScene } from "./scene.js";

const HOSTILE = `<img src=//x.invalid onerror=alert(1)>"'/%2F?#&=中`;

/** On the real clock. `steps` logs a line each time that the test lets it, and succeeds at its second attempt. */
async function start() {
  let release = () => {};
  const steps = task("steps", async ({ attempt, log, progress, signal }) => {
    if (attempt > 1) return "done at last";
    for (let step = 1; !signal.aborted; step++) {
      log(`step ${step} begins`);
      progress(step / 4, "stepping");
      await new Promise<void>((resolve) => signal.addEventListener("abort", (release = () => resolve())));
    }
    throw signal.reason;
  });
  const fail = task("fail", async ({ log, attempt }) => {
    log(HOSTILE);
    if (attempt === 1) throw new Error(HOSTILE);
  });
  const logger = createLogger({ level: "silent" });
  const s = await startScheduler({
    store: "memory:",
    listen: "127.0.0.1:0",
    tasks: [steps, fail, task("deaf", () => new Promise(() => {}))],
    drainTimeout: 0,
    logger,
  });
  onTestFinished(() => s.stop());
  return { s, step: () => release() };
}

const stateShown = (page: Page, state: string) => page.locator(".lead").getByText(state, { exact: true }).waitFor();

describeWith(["chromium"], "the dashboard in a browser", () => {
  const open = useBrowser();

  it("signs in, creates a job, follows its log, cancels and retries it", async () => {
    const { s, step } = await start();
    const page = await open(s);
    await field(page, "Token").fill("not-a-token");
    await page.keyboard.press("Enter");
    await shows(page, "this token is not known");
    await photograph(page, "sign-in");
    await field(page, "Token").fill(` ${await tokenOf(s, "operator")} `);
    await page.keyboard.press("Enter");

    await page.getByRole("link", { name: "New job" }).click();
    await field(page, "Name").fill("walk");
    await field(page, "Task").fill("steps");
    await field(page, "Cron expression").fill("61 9 * * *");
    await page.locator(".preview").getByText("61").waitFor();
    await field(page, "Cron expression").fill("0 30 4 1 1 ? 2099");
    await shows(page, "2099-01-01 04:30:00");
    await click(page, "Create");
    await stateShown(page, "Scheduled");

    await click(page, "Run now");
    await click(page, "Run");
    await shows(page, "step 1 begins");
    step();
    await shows(page, "step 2 begins");
    await shows(page, "50%");
    await photograph(page, "run-live");
    await click(page, "Cancel");
    await stateShown(page, "Cancelled");
    await click(page, "Retry");
    await stateShown(page, "Succeeded");
    await shows(page, "done at last");
    expect((await s.runs.list()).items).toMatchObject([{ job: "walk", state: "succeeded", attempt: 2 }]);
  });

  it("gives up a run that does not stop when it is cancelled", async () => {
    const { s } = await start();
    const { id } = await s.runs.schedule("deaf");
    await expect.poll(() => s.runs.get(id)).toMatchObject({ startedAt: expect.any(String) });
    const page = await open(s, await tokenOf(s, "operator"));
    await visit(page, `/runs/${id}`);
    await click(page, "Cancel");
    await click(page, "Give up");
    await photograph(page, "run-give-up");
    await page.getByRole("dialog").getByRole("button", { name: "Give up" }).click();
    await stateShown(page, "Cancelled");
    await shows(page, "given up by force");
  });

  it("takes a token out of the address, and signs out when it is revoked", async () => {
    const { s } = await start();
    const page = await open(s, await tokenOf(s, "viewer"));
    expect(page.url()).toBe(`${s.url}/#/`);
    await page.reload();
    await shows(page, "No jobs yet");
    await s.tokens.revoke("on-call");
    await shows(page, "this token has been revoked");
    expect(await page.evaluate("localStorage.length + sessionStorage.length")).toBe(0);
  });

  it("keeps hostile names, errors and logs as text, and retries in bulk", async () => {
    const { s } = await start();
    const job = { group: HOSTILE, name: HOSTILE, task: "fail", description: HOSTILE, data: { [HOSTILE]: HOSTILE } };
    await s.jobs.put(job);
    await s.calendars.put(HOSTILE, { weekly: ["SUN"] });
    for (let i = 0; i < 3; i++) await s.jobs.run(job);
    const states = async () => (await s.runs.list()).items.map((run) => run.state).sort();
    await expect.poll(states).toEqual(["failed", "failed", "failed"]);

    const page = await open(s, await tokenOf(s, "admin"));
    await page.getByRole("link", { name: HOSTILE, exact: true }).click();
    await page.getByRole("log").getByText(HOSTILE).waitFor();
    await page.getByRole("link", { name: "Open the job" }).click();
    await page.getByRole("link", { name: "All its runs" }).click();
    await page.reload();
    expect(await field(page, "Job").inputValue()).toBe(HOSTILE);
    await page.getByRole("checkbox").last().check();
    await click(page, "Retry 1 run");
    await expect.poll(states).toEqual(["failed", "failed", "succeeded"]);
    await page.getByRole("link", { name: "Failed", exact: true }).click();
    await click(page, "Retry all that fit");
    await click(page, "Retry 2 runs");
    await shows(page, "Retried 2 runs");
    for (const path of ["/jobs", "/calendars", "/audit"]) {
      await visit(page, path);
      await page.getByRole("table").getByText(HOSTILE).first().waitFor();
      expect(await page.locator("main img").count()).toBe(0);
    }
  });

  it("edits a source's job only by force, and keeps all that was not touched", async () => {
    const { s } = await start();
    const triggers = [
      { cron: "0 9 * * *", timeZone: "Asia/Shanghai", exclude: [{ weekly: ["SUN"] }], misfire: "DO_NOTHING" as const },
      { daily: { from: "09:00", to: "10:00", every: "5m", days: ["MON"] }, startAt: "2098-01-01T00:00:00Z", data: [1] },
      { calendarInterval: { every: 2, unit: "week" as const }, jitter: "1m", priority: 0 },
      { dependsOn: [{ group: "other", name: "up" }], on: "any" as const },
    ];
    const kept = { name: "kept", task: "steps", data: null, retry: { maxAttempts: 2, maxBackoff: "1h" }, triggers };
    await s.jobs.apply({ jobs: [{ group: "other", name: "up" }, kept] }, { source: "jobs.yaml" });
    const { status: _, ...before } = (await s.jobs.get("kept"))!;

    const page = await open(s, await tokenOf(s, "operator"));
    await visit(page, "/jobs/default/kept/edit");
    await shows(page, 'belongs to the source "jobs.yaml"');
    await field(page, "Timeout").fill("soon");
    await click(page, "Save");
    expect(await field(page, "Take it over").and(page.locator(":invalid")).count()).toBe(1);
    await field(page, "Take it over").check();
    await click(page, "Save");
    await field(page, "Timeout").and(page.locator("[aria-invalid=true]")).waitFor();
    await photograph(page, "editor-source");
    await field(page, "Timeout").fill("5m");
    await click(page, "Save");
    await stateShown(page, "Scheduled");
    const { status, ...after } = (await s.jobs.get("kept"))!;
    expect(after).toEqual({ ...before, timeout: "5m" });
    expect(status.source).toBeNull();

    await page.getByRole("link", { name: "Edit" }).click();
    await field(page, "Description").fill("mine");
    await s.jobs.put({ ...after, description: "theirs" });
    await click(page, "Save");
    await shows(page, "Someone has changed this job");
    await visit(page, "/jobs/new");
    await field(page, "Name").fill("kept");
    await click(page, "Create");
    await shows(page, "There is already a job kept");
    expect((await s.jobs.get("kept"))!.description).toBe("theirs");
  });

  it("builds every kind of trigger", async () => {
    const { s } = await start();
    await s.jobs.put({ group: "other", name: "up" });
    const page = await open(s, await tokenOf(s, "operator"));
    await visit(page, "/jobs/new");
    await field(page, "Name").fill("all");
    await field(page, "Task").fill("steps");
    await field(page, "Pattern").selectOption("Monday to Friday");
    await field(page, "Time of day").fill("07:05");
    for (const kind of ["every", "daily", "calendarInterval", "at", "delay", "dependsOn"]) {
      await click(page, "Add a trigger");
      await field(page, "Kind").last().selectOption(kind);
    }
    await field(page, "Find a job").fill("up");
    await field(page, "other/up").check();
    await shows(page, "After the success of other/up");
    await photograph(page, "editor-kinds");
    await click(page, "Create");
    await stateShown(page, "Scheduled");
    expect((await s.jobs.get("all"))!.triggers).toEqual([
      { name: "cron", cron: "5 7 * * MON-FRI" },
      { name: "every", every: "5m" },
      { name: "daily", daily: { from: "09:00", to: "17:00", every: "1h" } },
      { name: "calendarInterval", calendarInterval: { every: 1, unit: "month" } },
      { name: "at", at: expect.any(String) },
      { name: "delay", delay: "1m" },
      { name: "dependsOn", dependsOn: [{ group: "other", name: "up" }] },
    ]);
  });

  it("makes calendars, alert destinations and tokens, and pauses its own refresh", async () => {
    const { s } = await start();
    const page = await open(s, await tokenOf(s, "admin"));
    await visit(page, "/calendars");
    await click(page, "New calendar");
    await field(page, "Name").fill("off");
    await field(page, "Kind").selectOption("dates");
    await field(page, "Excludes").pressSequentially("2027-10-01, 2027-10-02");
    await field(page, "Name").press("Enter");
    await expect
      .poll(async () => (await s.calendars.get("off"))?.definition)
      .toEqual({ dates: ["2027-10-01", "2027-10-02"] });

    const received: string[] = [];
    const hook = createServer((request, response) => (received.push(request.url!), response.end()));
    await once(hook.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void hook.close());
    await visit(page, "/alerts");
    await click(page, "New destination");
    await field(page, "Name").fill("pager");
    await field(page, "URL").fill(`http://127.0.0.1:${(hook.address() as AddressInfo).port}/hook`);
    await photograph(page, "destination");
    await click(page, "Save");
    await click(page, "Test");
    await shows(page, 'The test reached "pager"');
    expect(received).toEqual(["/hook"]);
    await click(page, "New destination");
    await field(page, "Name").fill("team");
    await field(page, "Type").selectOption("dingtalk");
    await field(page, "URL").fill(`http://127.0.0.1:${(hook.address() as AddressInfo).port}/robot`);
    await photograph(page, "destination-chat");
    await click(page, "Save");
    await expect.poll(() => s.alerts.destinations()).toMatchObject([{}, { type: "dingtalk", dashboard: `${s.url}/` }]);
    await photograph(page, "destination-tested");

    await visit(page, "/tokens");
    await click(page, "New token");
    await field(page, "Name").fill("deploy");
    await field(page, "Groups").fill("a, b");
    await field(page, "Pools").fill("mail");
    await photograph(page, "token");
    await click(page, "Create");
    expect(await field(page, 'The secret of "deploy"').inputValue()).toMatch(/^carillon_/);
    expect(await s.tokens.list()).toContainEqual(
      expect.objectContaining({ name: "deploy", role: "viewer", groups: ["a", "b"], pools: ["mail"] }),
    );

    await page.clock.install();
    await page.reload();
    await shows(page, "deploy");
    await photograph(page, "tokens");
    await click(page, "Live");
    await shows(page, "Refresh paused");
    // Counted in the page, as the browser may report a request some time after it was made.
    await page.evaluate("{ const real = fetch; asked = 0; fetch = (...args) => (asked++, real(...args)); }");
    await page.clock.runFor("02:00");
    expect(await page.evaluate("asked")).toBe(0);
    await click(page, "Refresh paused");
    await page.clock.runFor("02:00");
    await expect.poll(() => page.evaluate("asked")).toBeGreaterThan(0);
  });

  it("shows every page, empty and full, to each kind of reader", async () => {
    const { s, play } = await startScene();
    const tour = async (page: Page, name: string, pages: Record<string, string | RegExp>) => {
      for (const [path, text] of Object.entries(pages)) {
        await visit(page, path);
        await shows(page, text);
        expect(await page.locator(".notice.bad").allTextContents()).toEqual([]);
        expect.soft(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path).toBe(true);
        await photograph(page, name + path.replace(/\W+/g, "-").replace(/^-runs-.+/, "-run"));
      }
    };
    const admin = await tokenOf(s, "admin");
    const page = await open(s, admin);
    await tour(page, "empty", {
      "/": "No jobs yet",
      "/jobs": "There are no jobs yet",
      "/jobs/new": "At 09:00",
      "/runs": "There are no such runs",
      "/forecast": "Nothing is due",
      "/calendars": "There are no calendars",
      "/executors": "0 jobs",
      "/alerts": "No alert is open",
      "/audit?actor=nobody": "No such change",
    });
    await page.goto("about:blank");

    await play();
    const [failed] = (await s.runs.list({ job: { group: "billing", name: "settle" }, state: "failed" })).items;
    const run = `/runs/${failed!.id}`;
    await page.goto(s.url!);
    await shows(page, "2 jobs are failing");
    await photograph(page, "dashboard", false);
    await tour(page, "full", {
      "/": "account 4471 is locked",
      "/jobs": "After the success of extract, rates",
      "/jobs/billing/settle": "Longest run",
      "/jobs/billing/settle/edit": "Every 30 minutes",
      "/jobs/reports/load": "Has not fired",
      "/jobs/billing/reminders": /paused/,
      "/runs": "No rate for CHF",
      [run]: "Giving up on this batch",
      "/forecast": "Capacity",
      "/calendars": "2027-03-26",
      "/executors": /\d \/ 6/,
      "/nodes": "Active",
      "/alerts": "account 4471",
      "/tokens": "on-call",
      "/audit": "calendars.put",
    });

    await visit(page, "/jobs/reports/rates");
    await click(page, "Backfill");
    await shows(page, "This starts 1 run,");
    await photograph(page, "backfill", false);
    await click(page, "Start");
    await page.getByRole("region", { name: "Backfills" }).getByText("on-call").waitFor();
    await page.getByLabel("Ask about a time (").fill("2027-02-28");
    await page.locator(".explain").getByText(/creat/).waitFor();
    await photograph(page, "backfill-started");
    await page.close();

    const chinese = await open(s, admin, { locale: "zh-CN", colorScheme: "dark", timezoneId: "Asia/Shanghai" });
    await tour(chinese, "dark-chinese", {
      "/": "2 个作业正在失败",
      "/jobs": "每 20 分钟",
      "/jobs/billing/settle": "将于",
      [run]: "第 2 次尝试",
      "/jobs/new": "时区",
    });
    await chinese.close();
    const narrow = await open(s, admin, { viewport: { width: 390, height: 800 } });
    await tour(narrow, "narrow", {
      "/": "account 4471",
      "/jobs": "settle",
      "/jobs/reports/load": "Has not fired",
      [run]: "Giving up",
      "/jobs/new": "At 09:00",
    });
    await narrow.close();

    const viewer = await open(s, await tokenOf(s, "viewer", ["billing"]));
    const refused: string[] = [];
    viewer.on("response", (response) => response.ok() || refused.push(response.url()));
    const limited = {
      "/": "1 job is failing",
      "/jobs": "Every 30 minutes",
      "/forecast": "Capacity",
      "/alerts": "account 4471",
      "/nodes": "Active",
      [run]: "Giving up",
      "/jobs/billing/settle": "Longest run",
    };
    for (const [path, text] of Object.entries(limited)) {
      await tour(viewer, "viewer", { [path]: text });
      expect(await viewer.locator("main").innerText()).not.toMatch(/reports|shop/);
      expect((await viewer.locator("main :is(button, .button)").allInnerTexts()).join()).not.toMatch(
        /Run now|Retry|Pause|Edit|New|Stand by/,
      );
    }
    expect(await viewer.getByRole("link", { name: "Tokens" }).count()).toBe(0);
    expect(refused).toEqual([]);
  }, 300_000);
});

it("serves its own files without a token, and nothing else", async () => {
  const { s } = await start();
  const page = await fetch(s.url!);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
  const script = await fetch(new URL(/src="([^"]+)"/.exec(await page.text())![1]!, s.url));
  expect([script.status, script.headers.get("content-type")]).toEqual([200, expect.stringContaining("javascript")]);
  expect((await fetch(`${s.url}/assets/absent.js`)).status).toBe(404);
  expect((await fetch(`${s.url}/assets/..%2F..%2Findex.js`)).status).toBe(404);
});
