import type { Page } from "playwright-core";
import { expect, it } from "vitest";
import { serve } from "../http/kit.js";
import { describeWith } from "../support/stores.js";
import { click, field, photograph, shows, useBrowser } from "./browser.js";

async function start() {
  const { scheduler, url } = await serve();
  const tokenFor = async (name: string) => (await scheduler.tokens.create({ name, role: "admin" })).secret;
  return { scheduler, url, ada: await tokenFor("ada"), bob: await tokenFor("bob") };
}

async function openTab(page: Page, address: string) {
  const tab = await page.context().newPage();
  await tab.goto(address);
  return tab;
}

const signedInAs = (page: Page, name: string) => page.locator(".me").getByText(name, { exact: true }).waitFor();
const showsForm = (page: Page) => field(page, "Token").waitFor();

describeWith(["chromium"], "signing in with a token", () => {
  const open = useBrowser();

  it("a link leaves a remembered token alone, and signing out holds for every tab", async () => {
    const { scheduler, url, ada, bob } = await start();
    const page = await open(scheduler);
    await field(page, "Token").fill(ada);
    await field(page, "Stay signed in on this computer").check();
    await click(page, "Sign in");
    await signedInAs(page, "ada");

    const linked = await openTab(page, `${url}/#token=${bob}。`);
    await signedInAs(linked, "bob");
    const other = await openTab(page, `${url}/#token=wrong%`);
    await shows(other, "Still signed in as ada: this token is not known");
    await other.goto(`${url}/#token=${bob}%`);
    await signedInAs(other, "bob");
    // A tab that is elsewhere hears nothing of the sign-out.
    await other.goto(`${url}/health/live`);
    await page.reload();
    await signedInAs(page, "ada");

    await click(page, "Sign out");
    await other.goBack();
    for (const tab of [page, linked, other]) {
      await showsForm(tab);
      expect(await tab.evaluate("JSON.stringify([localStorage, sessionStorage])")).not.toContain("carillon_");
    }
    await linked.goto(`${url}/#token=${bob}`);
    await linked.reload();
    await signedInAs(linked, "bob");
  });

  it("a bad link or a scheduler that is down leaves the form, and the page goes on when it is back", async () => {
    const { scheduler, url, ada } = await start();
    const page = await open(scheduler);
    await page.goto(`${url}/#token=。`);
    await shows(page, "The link holds no token");
    await page.goto(`${url}/#token=%`);
    await shows(page, "this token is not known");

    await page.route("**/api/**", (route) => route.abort("connectionrefused"));
    await field(page, "Token").fill(ada);
    await click(page, "Sign in");
    await shows(page, "The scheduler cannot be reached");
    await showsForm(page);
    await photograph(page, "sign-in-down");
    await page.unroute("**/api/**");
    await signedInAs(page, "ada");
  });
});
