import { afterAll, beforeAll, expect, it } from "vitest";
import { useBrowser } from "../dashboard/browser.js";
import { killProcesses, startNode } from "../support/process.js";
import { describeWith } from "../support/stores.js";
import { expectDashboard, expectRecipe } from "./dashboard.js";
import { copyApplication, INSTALL_TIME } from "./kit.js";

const FRAMEWORKS = [
  { name: "Express", file: "express.js", strangersSee: "Please log in" },
  { name: "Fastify", file: "fastify.js", strangersSee: "You are not signed in" },
  { name: "Hono", file: "hono.js", strangersSee: "You are not signed in" },
];

describeWith(["chromium"], "the dashboard and API inside a server", () => {
  const open = useBrowser();
  const origins: Record<string, string> = {};

  beforeAll(async () => {
    const cwd = await copyApplication("servers");
    const starting = FRAMEWORKS.map(async ({ name, file }) => {
      [, origins[name]] = await startNode([file], { cwd }).waitFor(/Listening on (\S+)\.\n/);
    });
    await Promise.all(starting);
  }, INSTALL_TIME);
  afterAll(killProcesses);

  it.each(FRAMEWORKS)("are behind the login of $name", async ({ name, file, strangersSee }) => {
    expectRecipe(name, `servers/${file}`);
    await expectDashboard(open, origins[name], strangersSee);
  });

  it("send each event at once, though Express compresses its answers", async () => {
    const { body } = await fetch(`${origins.Express}/ops/api/v1/events`, { headers: { cookie: "user=ada" } });
    let text = "";
    for await (const chunk of body!) if ((text += Buffer.from(chunk).toString()).includes("event: ready")) break;
    expect(text).toContain("event: ready");
  });

  const json = "application/json";
  const form = "application/x-www-form-urlencoded";
  it.each([
    ["Express", json, "12", '"created"'],
    ["Express", json, "1541815603606036481", "may have rounded a large number"],
    ["Express", form, "12", "Content-Type: application/json"],
    ["Express", "text/plain", "1541815603606036481", "would change as a JSON number"],
    ["Fastify", json, "1541815603606036481", "would change as a JSON number"],
    ["Fastify", form, "12", '"created"'],
  ])("change no number in a body that %s gets as %s: %s", async (name, type, data, answer) => {
    const response = await fetch(`${origins[name]}/ops/api/v1/jobs`, {
      method: "PUT",
      headers: { cookie: "user=ada", "content-type": type },
      body: `{"jobs":[{"name":"with data","data":${data}}]}`,
    });
    expect(await response.text()).toContain(answer);
  });
});
