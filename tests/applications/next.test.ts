/** One `next build` and one server for all that concerns Next.js. To try another route, add it to next/app. */
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { connect } from "../../src/index.js";
import { useBrowser } from "../dashboard/browser.js";
import { freePort, startNode, type TestProcess, USERS_ENVIRONMENT } from "../support/process.js";
import { describeWith, freshUrl } from "../support/stores.js";
import { expectDashboard, expectRecipe } from "./dashboard.js";
import { bin, copyApplication, INSTALL_TIME } from "./kit.js";

describeWith(["postgres"], "a Next.js application with no settings", () => {
  let server: TestProcess;
  let store: string;
  let url: string;

  beforeAll(async () => {
    const cwd = await copyApplication("next");
    const env = { ...USERS_ENVIRONMENT, NEXT_TELEMETRY_DISABLED: "1" };
    const { code, output } = await startNode([bin("next"), "build"], { cwd, env, input: "" }).exited;
    expect(code, output).toBe(0);
    expect(output).not.toMatch(/node_modules\/carillon/);

    store = await freshUrl("postgres");
    const port = String(await freePort());
    url = `http://127.0.0.1:${port}`;
    const start = [bin("next"), "start", "--hostname", "127.0.0.1", "--port", port];
    server = startNode(start, { cwd, env: { ...env, DATABASE_URL: store, NEXT_MANUAL_SIG_HANDLE: "true" } });
    await server.waitFor(/Ready in/);
  }, INSTALL_TIME);
  afterAll(() => server?.kill());

  it("schedules from a route, and runs the task in its own scheduler", async () => {
    const response = await fetch(`${url}/reports`, { method: "POST", body: '{"month":"May"}' });
    expect(response.status, server.output).toBe(200);
    const { id } = (await response.json()) as { id: string };
    const client = connect({ store });
    onTestFinished(() => client.close());
    await expect.poll(() => client.runs.get(id)).toMatchObject({ state: "succeeded", result: "Report for May" });
    expect(server.output).not.toMatch(/"level":"(warn|error)"/);
  });

  it("serves the API of a scheduler that another copy of the package started", async () => {
    const response = await fetch(`${url}/node/api/v1/runs?state=succeeded`);
    expect(await response.json()).toMatchObject({ items: [{ task: "report" }] });
  });

  describeWith(["chromium"], "in a browser", () => {
    const open = useBrowser();

    it("serves the dashboard from a route, behind its own login", async () => {
      expectRecipe("Next.js", "next/app/ops/[[...path]]/route.js");
      await expectDashboard(open, url, "Please log in");
    });
  });

  it("stops its scheduler in good order on a signal", async () => {
    const client = connect({ store });
    onTestFinished(() => client.close());
    expect(await client.nodes.list()).toHaveLength(1);
    await server.kill("SIGTERM");
    expect(await client.nodes.list()).toEqual([]);
  });
});
