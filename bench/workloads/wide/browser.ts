/** The dashboard in Chromium, timed from a navigation or a click until what was asked for shows. */
import type { Page } from "playwright-core";
import { launchChromium } from "../../../tests/support/chromium.js";
import { isSettled, putMany } from "../../harness/carillon.js";
import { TOKEN } from "../../harness/cluster.js";
import type { Setting } from "../../harness/contender.js";
import { timed, until } from "../../harness/time.js";
import { variedJob } from "../../harness/varied.js";
import { type Case, type Scene, times } from "./case.js";

export async function openDashboard(url: string, { defer }: Setting): Promise<Page> {
  const browser = await launchChromium();
  defer(() => browser.close());
  const page = await browser.newPage({ locale: "en-GB" });
  await page.goto(`${url}/#token=${TOKEN}`);
  await page.getByRole("navigation").waitFor();
  return page;
}

/** At least two pages of jobs, and as many finished runs. One run in fifty has failed. */
async function prepare({ api, size: asked, group }: Scene): Promise<void> {
  const size = Math.max(asked, 100);
  const runs = (count: number): { group: string }[] => times(count, () => ({ group }));
  await putMany(api, size, (i) => variedJob(i, group));
  await api.runs.schedule("idle", runs(size));
  await api.runs.schedule("failing", runs(Math.ceil(size / 50)));
  await until("the runs to end", () => isSettled(api));
}

declare const document: { body: { innerText: string }; querySelector(selector: string): unknown };

/** Looks at every frame, where a locator would wait ever longer between looks. */
async function shows(page: Page, text: RegExp): Promise<void> {
  await page
    .waitForFunction((wanted) => wanted.test(document.body.innerText) && !document.querySelector("[aria-busy]"), text)
    .catch(async (cause: unknown) => {
      throw new Error(`${page.url()} does not show ${text}, but:\n${(await page.innerText("body")).slice(0, 1000)}`, {
        cause,
      });
    });
}

type Act = (page: Page, scene: Scene) => Promise<unknown>;

/** `GROUP` in a path stands for the scene's. */
const go =
  (path: string, text: RegExp): Act =>
  async (page, { group }) => {
    await page.evaluate(`location.hash = "${path.replace("GROUP", group)}"`);
    await shows(page, text);
  };

/** By an event, as a real click first waits some frames for its target to stand still. */
const press =
  (selector: string, text: RegExp): Act =>
  async (page) => {
    await page.locator(selector).first().dispatchEvent("click");
    await shows(page, text);
  };

const button = (name: string, text: RegExp): Act => press(`button:text-is("${name}")`, text);
const confirm = (text: RegExp): Act => press("dialog button:last-child", text);

const search =
  (words: string, text: RegExp): Act =>
  async (page) => {
    await page.locator("input[type=search]").first().fill(words);
    await shows(page, text);
  };

const reload =
  (text: RegExp): Act =>
  (page) =>
    page.reload().then(() => shows(page, text));

/** Times the last of `acts`, which start from a dashboard that remembers nothing. */
function step(name: string, acts: Act[], flat = true): Case {
  return {
    name: `dashboard: ${name}`,
    share: 1,
    flat,
    executors: 1,
    prepare,
    async browser(scene, page) {
      for (const act of [go("/none", /No such page/), reload(/No such page/), ...acts.slice(0, -1)])
        await act(page, scene);
      return timed(() => acts.at(-1)!(page, scene));
    },
  };
}

const OVERVIEW = /\d jobs[^]*Lateness/;
const overview = go("/", OVERVIEW);
const jobs = go("/jobs", /job-1\b[^]*Monday/);
const group = go("/jobs?group=GROUP", /(Pause|Resume) the group[^]*Monday/);
const job = go("/jobs/GROUP/job-1", /Monday[^]*Recent runs/);
const failures = go("/runs?state=failed,timed-out,lost", /ledger is locked/);
const editor = go("/jobs/GROUP/job-1/edit", /Monday[^]*\d{4}-\d\d-\d\d/);

export const BROWSER_CASES: Case[] = [
  step("loading it", [overview, reload(OVERVIEW)]),
  step("overview", [overview]),
  step("jobs", [jobs]),
  step("jobs, the next page", [jobs, press(".pager a", /^(?![^]*job-1\b)[^]*Monday/)]),
  step("jobs, a group", [group]),
  step("jobs, a search", [jobs, search("job-9", /^(?![^]*job-1\b)[^]*Monday/)]),
  step("jobs, a search with no match", [jobs, search("nothing", /No job fits/)]),
  step("a job", [job]),
  step("run a job", [job, button("Run now", /Data for this run/), confirm(/Succeeded[^]*Attempts/)]),
  step("the editor", [editor]),
  step("runs", [go("/runs", /Succeeded[^]*Next page/)]),
  step("runs, the failures", [failures]),
  step("a run", [failures, press("tbody a", /^(?![^]*Cancelled)[^]*Attempts[^]*ledger is locked/)]),
  step("forecast", [go("/forecast", /Runs at once/)], false),
  step("executors", [go("/executors", /\d jobs/)]),
  step("nodes", [go("/nodes", /Active/)]),
  step("alerts", [go("/alerts", /Destinations/)]),
  step("audit", [go("/audit", /jobs\.put/)]),
  step("pause a job", [job, button("Pause", /Resume/)]),
  step("pause a group", [group, button("Pause the group", /will fire until/), confirm(/Resume the group/)], false),
];
