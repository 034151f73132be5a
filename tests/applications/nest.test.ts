/** The one NestJS application: Nest 11, compiled to CommonJS. To try another route, add it to nest/src. */
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { connect, type StoreClient } from "../../src/index.js";
import { useBrowser } from "../dashboard/browser.js";
import { killProcesses, startNode, succeed, type TestProcess } from "../support/process.js";
import { describeWith, freshUrl } from "../support/stores.js";
import { expectDashboard, expectRecipe } from "./dashboard.js";
import { bin, copyApplication, INSTALL_TIME } from "./kit.js";

describe("a NestJS application", () => {
  let cwd: string;
  let server: TestProcess;
  let client: StoreClient;
  let url: string;

  beforeAll(async () => {
    cwd = await copyApplication("nest");
    await succeed(cwd, bin("tsc"));
    const store = await freshUrl("sqlite");
    server = startNode(["dist/main.js"], { cwd, env: { DATABASE_URL: store } });
    [, url] = await server.waitFor(/Listening on (\S+)\.\n/);
    client = connect({ store });
  }, INSTALL_TIME);
  afterAll(() => Promise.all([killProcesses(), client?.close()]));

  async function askForReport(data: object) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(`${url}/reports`, { method: "POST", headers, body: JSON.stringify(data) });
    return ((await response.json()) as { id: string }).id;
  }

  it("runs a provider's method when a controller asks", async () => {
    const id = await askForReport({ month: "May" });
    await expect.poll(() => client.runs.get(id)).toMatchObject({ state: "succeeded", result: "Report for May" });
  });

  it("fires a method that was written for @nestjs/schedule", async () => {
    await server.waitFor(/Report for this second/);
    expect(await client.jobs.get("ReportsService.tick")).toMatchObject({ overlap: "allow" });
  });

  describeWith(["chromium"], "in a browser", () => {
    const open = useBrowser();

    it("serves the dashboard from a controller, behind its own guard", async () => {
      expectRecipe("NestJS", "nest/src/ops.ts");
      await expectDashboard(open, url, "Please log in");
    });

    it("does so on Fastify too", async () => {
      expectRecipe("NestJS on Fastify", "nest/src/on-fastify.ts");
      const onFastify = startNode(["dist/on-fastify.js"], { cwd });
      await expectDashboard(open, (await onFastify.waitFor(/Listening on (\S+)\.\n/))[1], "Please log in");
    });
  });

  // This one is last, since it ends the server.
  it("lets a task finish on SIGTERM before any provider closes, and waits for no event stream", async () => {
    const events = await fetch(`${url}/ops/api/v1/events`, { headers: { cookie: "user=ada" } });
    const streamEnded = events.text().catch(() => "cut off");
    const { id } = await client.runs.schedule("slow report");
    await server.waitFor(/Waiting for the signal/);
    expect((await server.kill("SIGTERM")).output).not.toMatch(/WARN|ERROR/);
    expect(await client.runs.get(id)).toMatchObject({ state: "succeeded", result: "Report for June", attempts: [{}] });
    expect(await streamEnded).toBe("cut off");
  });
});
