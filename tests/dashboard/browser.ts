import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Browser, BrowserContext, BrowserContextOptions, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import type { Scheduler } from "../../src/index.js";
import { launchChromium } from "../support/chromium.js";

/**
 * One browser for a suite. Every page opened through it fails its test if it asks for anything but the scheduler
 * and its `neighbours`, throws, breaks the Content-Security-Policy or opens an alert box.
 */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser?.close());

  return async function open(
    { url, neighbours = [] }: { url: string | undefined; neighbours?: string[] },
    secret?: string,
    options: BrowserContextOptions = {},
  ): Promise<Page> {
    const context = await browser.newContext({
      viewport: { width: 1360, height: 860 },
      locale: "en-GB",
      timezoneId: "Europe/Berlin",
      // The mark of a running run pulses without end, and each frame is drawn by the CPU.
      reducedMotion: "reduce",
      ...options,
    });
    const faults: string[] = [];
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await context.route(
      ({ origin }) => ![new URL(url!).origin, ...neighbours].includes(origin),
      (route) => (faults.push(`requested ${route.request().url()}`), route.abort()),
    );
    context.setDefaultTimeout(45_000);
    context.on("weberror", (fault) => faults.push(fault.error().message));
    context.on("dialog", (dialog) => void (faults.push(`opened a box: ${dialog.message()}`), dialog.dismiss()));
    context.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
    const page = await context.newPage();
    await page.goto(`${url}/${secret ? `#token=${secret}` : ""}`);
    if (secret) await page.getByRole("navigation").waitFor();
    return page;
  };
}

/** On another port of the same host, so a browser counts it as the same site and sends every cookie. */
export async function startOtherSite() {
  const server = createServer((_request, response) => response.setHeader("content-type", "text/html").end("Hello"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Has a page of `site` send a POST with the browser's cookies. */
export async function postFrom(context: BrowserContext, site: string, url: string) {
  const tab = await context.newPage();
  await tab.goto(site);
  await tab.evaluate(
    (to) => fetch(to, { method: "POST", mode: "no-cors", credentials: "include" }).then(() => {}),
    url,
  );
  await tab.close();
}

export async function tokenOf(scheduler: Scheduler, role: "viewer" | "operator" | "admin", groups?: string[]) {
  return (await scheduler.tokens.create({ name: "on-call", numbered: true, role, groups })).secret;
}

export const visit = (page: Page, path: string) => page.goto(new URL(`/#${path}`, page.url()).href);
export const click = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).last().click();
export const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });
export const shows = (page: Page, text: string | RegExp) =>
  page.getByText(text).filter({ visible: true }).first().waitFor();

/** With CARILLON_TEST_SCREENSHOTS set to a folder, saves the page there. */
export async function photograph(page: Page, name: string, fullPage = true) {
  const folder = process.env.CARILLON_TEST_SCREENSHOTS;
  if (!folder) return;
  await page.waitForTimeout(400);
  await page.screenshot({ path: join(folder, `${name}.png`), fullPage });
}
