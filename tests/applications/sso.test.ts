/** The packed `carillon scheduler`, twice behind a load balancer, with the manual's file and a real provider. */
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { afterAll, beforeAll, expect, it } from "vitest";
import { click, field, photograph, postFrom, shows, startOtherSite, useBrowser } from "../dashboard/browser.js";
import { ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { killProcesses, startNode, type TestProcess } from "../support/process.js";
import { describeWith, freshUrl } from "../support/stores.js";
import { copyApplication, INSTALL_TIME, packedCommand } from "./kit.js";

const CLIENT_SECRET = "a secret, with +signs_and.dots";

describeWith(["chromium", "postgres"], "single sign-on", () => {
  const open = useBrowser();
  let url: string;
  let issuer: string;
  let nodes: TestProcess[];
  let nodeUrls: string[];
  let carillon: (...args: string[]) => TestProcess;

  // It takes its prefix off, and sends a sign-in's beginning and end to different nodes, and the rest to each in turn.
  let turn = 0;
  const balancer = createServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    const path = incoming.url!.replace(/^\/carillon/, "");
    const node = path.startsWith("/sso/") ? Number(path.startsWith("/sso/callback")) : turn++ % 2;
    const onward = request(nodeUrls[node] + path, { method, headers, agent: false }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });

  beforeAll(async () => {
    const cwd = await copyApplication("sso");
    await once(balancer.listen(0, "127.0.0.1"), "listening");
    url = `http://127.0.0.1:${(balancer.address() as AddressInfo).port}/carillon`;
    const provider = startNode(["provider.js", url], { cwd, env: { CLIENT_SECRET } });
    const store = await freshUrl("postgres");
    [, issuer] = await provider.waitFor(/Listening on (\S+)\.\n/);

    const [{ code }] = codeBlocks(readFileSync(join(ROOT, "docs/production/single-sign-on.md"), "utf8"));
    const file = code.replace("https://login.example.com", issuer).replace("https://scheduler.example.com", url);
    writeFileSync(join(cwd, "sso.yaml"), file);
    const env = {
      CARILLON_STORE: store,
      CARILLON_SECRET: "a-secret-for-these-tests",
      CARILLON_SSO_CLIENT_SECRET: CLIENT_SECRET,
    };
    const command = await packedCommand();
    carillon = (...args) => startNode([command, ...args], { cwd, env });
    nodes = [1, 2].map(() => carillon("scheduler", "--sso", "sso.yaml", "--listen", "0"));
    nodeUrls = await Promise.all(nodes.map(async (node) => (await node.waitFor(/listening on (http:[/\d.:]+)"/))[1]));
  }, INSTALL_TIME);
  afterAll(async () => {
    balancer.close().closeAllConnections();
    await killProcesses();
  });

  async function logIn(page: Page, name: string) {
    await page.getByRole("link", { name: "Sign in with single sign-on" }).click();
    await field(page, "Account").fill(name);
    await click(page, "Log in");
  }
  const ask = async (page: Page, path: string) => (await page.request.get(`${url}/api/v1/${path}`)).json();

  it("lets in only whom a rule names, with the rule's role and groups, until an admin ends it", async () => {
    const page = await open({ url, neighbours: [issuer] });
    await logIn(page, "");
    await shows(page, "The sign-in was cancelled");
    await logIn(page, "eve");
    await shows(page, "Your account has not been given access");
    await photograph(page, "sso-not-allowed");
    await nodes[1].waitFor(/No rule of single sign-on lets in eve@example.com, whose claims are .*everyone/);
    expect(await ask(page, "tokens/self")).toMatchObject({ error: { code: "unauthorized" } });

    await page.goto(`${url}/#/jobs?group=billing`);
    await logIn(page, "bob");
    await shows(page, "bob@example.com");
    expect(page.url()).toBe(`${url}/#/jobs?group=billing`);
    const bob = { name: "bob@example.com", role: "operator", groups: ["billing"] };
    expect([await ask(page, "tokens/self"), await ask(page, "tokens/self")]).toMatchObject([bob, bob]);
    expect(await page.evaluate("document.cookie")).not.toContain("carillon");

    expect((await carillon("sessions", "end", "bob@example.com").exited).stdout).toContain("Ended the session");
    await shows(page, "Your session has ended");
  });

  it("refuses another site, keeps the person's name, and signs out of every tab and of the provider", async () => {
    const otherSite = await startOtherSite();
    const page = await open({ url, neighbours: [issuer, otherSite] });
    await logIn(page, "ada");
    await page.getByRole("link", { name: "Tokens" }).click();
    await page.getByRole("region", { name: "Signed in through single sign-on" }).getByText("ada@").waitFor();
    await photograph(page, "sso-sessions");

    for (const path of ["api/v1/cluster/pause", "sso/sign-out"])
      await postFrom(page.context(), otherSite, `${url}/${path}`);
    expect(await ask(page, "cluster")).toMatchObject({ paused: false });
    expect((await page.request.post(`${url}/api/v1/cluster/pause`)).status()).toBe(200);
    const { items } = await ask(page, "audit?actor=ada@example.com");
    expect(items).toMatchObject([
      { operation: "cluster.pause" },
      { operation: "sessions.start", detail: { subject: "ada" } },
    ]);

    const cookies = await page.context().cookies();
    const tab = await page.context().newPage();
    await tab.goto(`${url}/`);
    await click(tab, "Sign out");
    await click(tab, "Log out here too");
    await tab.waitForURL(`${url}/`);
    await page.getByRole("link", { name: "Sign in with single sign-on" }).click();
    await field(page, "Account").waitFor();
    const cookie = cookies.map(({ name, value }) => `${name}=${value}`).join("; ");
    const replayed = await fetch(`${url}/api/v1/tokens/self`, { headers: { cookie } });
    expect(await replayed.json()).toMatchObject({ error: { message: "your session has ended" } });
    expect(nodes[0].output + nodes[1].output).not.toContain(CLIENT_SECRET);
  });
});
