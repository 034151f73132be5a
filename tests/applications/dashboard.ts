/** What must hold of the dashboard under /ops in each application. All let in the staff that the cookie `user` names. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { click, field, photograph, postFrom, shows, startOtherSite, type useBrowser } from "../dashboard/browser.js";
import { ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { APPLICATIONS } from "./install.js";

/** The code under this heading of the manual is in this file of an application. */
export function expectRecipe(heading: string, file: string) {
  const [, section] = readFileSync(join(ROOT, "docs/guides/handler.md"), "utf8").split(`\n### ${heading}\n`);
  expect(readFileSync(join(APPLICATIONS, file), "utf8")).toContain(codeBlocks(section)[0].code);
}

/** `strangersSee` is what the application shows to someone who has not logged in. */
export async function expectDashboard(open: ReturnType<typeof useBrowser>, origin: string, strangersSee: string) {
  const otherSite = await startOtherSite();
  const page = await open({ url: `${origin}/ops`, neighbours: [otherSite] });
  await shows(page, strangersSee);
  const context = page.context();
  await context.addCookies([{ name: "user", value: "guest", url: origin }]);
  expect((await context.request.get(`${origin}/ops/api/v1/jobs`)).status()).toBe(401);

  await context.addCookies([{ name: "user", value: "ada", url: origin }]);
  const missingFiles: string[] = [];
  page.on("response", (each) => each.url().includes("/assets/") && !each.ok() && missingFiles.push(each.url()));
  await page.goto(`${origin}/ops#/jobs/new`);
  await field(page, "Name").fill("东/settle");
  await click(page, "Create");
  await page.getByRole("link", { name: "Edit" }).waitFor();
  expect(await page.getByRole("button", { name: "Sign out" }).count()).toBe(0);
  expect(missingFiles).toEqual([]);
  await photograph(page, "in-application");

  const pause = `${origin}/ops/api/v1/jobs/default/${encodeURIComponent("东/settle")}/pause`;
  await postFrom(context, otherSite, pause);
  const audit = await context.request.get(`${origin}/ops/api/v1/audit`, { params: { actor: "ada@example.com" } });
  expect((await audit.json()).items).toMatchObject([{ operation: "jobs.put", target: "东/settle" }]);
  // So it was the other site that was refused, and not its request.
  expect((await context.request.post(pause)).status()).toBe(200);

  await context.clearCookies();
  await page.goto(`${origin}/ops#/calendars`);
  await shows(page, "You are not signed in to the application");
  await photograph(page, "in-application-signed-out");
}
