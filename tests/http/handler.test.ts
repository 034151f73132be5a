/** What does not depend on a framework. tests/applications has the handler inside real ones. */
import { once } from "node:events";
import { createServer, IncomingMessage } from "node:http";
import { type AddressInfo, Socket } from "node:net";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { STREAMS_PER_TOKEN } from "../../src/http/events/feed.js";
import { createHandler, type HandlerOptions, type Person, toNodeHandler } from "../../src/http/index.js";
import { connect } from "../../src/index.js";
import { listOperations } from "../../src/operations/index.js";
import { startTestScheduler } from "../../src/testing/index.js";
import { freePort } from "../support/process.js";
import { freshUrl } from "../support/stores.js";
import { listenTo, requestOf } from "./kit.js";

const ADA: Person = { name: "Ada 李", role: "admin" };
const PUT = { method: "PUT", body: '{"jobs":[{"name":"a"}]}' };

const shared = await startTestScheduler();
afterAll(() => shared.stop());

function mount(options: HandlerOptions = { authenticate: () => ADA }, scheduler = shared) {
  const handler = createHandler(scheduler, { basePath: "/ops", ...options });
  const ask = (path: string, init?: RequestInit) => handler(new Request(`http://app.test${path}`, init));
  return { scheduler, handler, ask };
}

const told = async (response: Response) => `${response.status} ${((await response.json()) as any).error?.message}`;

test("no route answers someone whom the application does not know, even with a token", async () => {
  for (const verdict of [null, undefined, { ...ADA, groups: [] }]) {
    const { ask, scheduler } = mount({ authenticate: () => verdict });
    const { secret } = await scheduler.tokens.create({ name: "t", numbered: true, role: "admin" });
    const routes = listOperations().map(({ operation }) => requestOf(operation, {})[0]);
    for (const route of [...routes, "GET /api/v1/events", "GET /api/v1/openapi.json", "GET /metrics", "GET /"]) {
      const [method, path] = route.split(" ");
      const { status } = await ask(`/ops${path}`, { method, headers: { authorization: `Bearer ${secret}` } });
      expect([route, status]).toEqual([route, 401]);
    }
  }
});

test("tokens are what lets in without authenticate, and beside it if asked for", async () => {
  for (const options of [{}, { authenticate: () => Response.redirect("http://app.test/login"), acceptTokens: true }]) {
    const { ask, scheduler } = mount(options);
    const { secret } = await scheduler.tokens.create({ name: "ci", numbered: true, role: "viewer" });
    const self = (token: string) => ask("/ops/api/v1/tokens/self", { headers: { authorization: `Bearer ${token}` } });
    expect(await (await self(secret)).json()).toMatchObject({ name: expect.stringMatching(/^ci/), role: "viewer" });
    expect(await told(await self("wrong"))).toBe("401 this token is not known");
    expect((await ask("/ops/api/v1/jobs")).status).toBe(options.authenticate ? 302 : 401);
  }
});

test("a person has their role and groups, and their name in the audit log", async () => {
  const { ask, scheduler } = mount({
    authenticate: ({ headers }) => ({ name: "Ada 李", ...JSON.parse(headers.get("x-person")!) }),
  });
  const put = async (person: object) =>
    told(await ask("/ops/api/v1/jobs", { ...PUT, headers: { "x-person": JSON.stringify(person) } }));
  expect(await put({ role: "viewer" })).toBe("403 jobs.put needs the operator role, and your account has viewer");
  expect(await put({ role: "admin", groups: ["b"] })).toBe('403 your account may not use the group "default"');
  await expect(put({ role: "admin", group: ["b"] })).rejects.toThrow(/authenticate must give .*did you mean "groups"/);
  await expect(put({ role: "admin", groups: null })).rejects.toThrow("groups: expected array, got null");
  expect(await put({ role: "operator", groups: ["default"], pools: ["default"] })).toMatch(/^200/);
  expect((await scheduler.audit.list({ actor: "Ada 李" })).items).toMatchObject([{ operation: "jobs.put" }]);
});

test.each([
  [{ "sec-fetch-site": "cross-site" }, 403],
  [{ "sec-fetch-site": "same-site", origin: "http://app.test" }, 403],
  [{ origin: "http://app.test:8080" }, 403],
  [{ origin: "http://other.test", "x-forwarded-host": "other.test" }, 403],
  [{ origin: "null" }, 403],
  [{ "sec-fetch-site": "same-origin", origin: "https://outside.test" }, 200],
  [{ origin: "http://app.test" }, 200],
  [{ origin: "http://outside.test:81", host: "outside.test:81" }, 200],
  [{}, 200],
])("a change with the headers %j gets %i", async (headers, status) => {
  const { ask, scheduler } = mount();
  const name = crypto.randomUUID();
  const body = JSON.stringify({ jobs: [{ name }] });
  expect((await ask("/ops/api/v1/jobs", { method: "PUT", body, headers })).status).toBe(status);
  expect((await scheduler.jobs.get(name))?.name).toBe(status === 200 ? name : undefined);
});

test.each([
  [undefined, "/"],
  ["/ops/", "/ops"],
  ["/a/运维", "/a/运维"],
  ["/a/运维", "/a/运维/"],
])("under the path %s, the page at %s finds its files and the API", async (basePath, address) => {
  const { ask } = mount({ basePath, authenticate: () => ADA });
  const html = await (await ask(address)).text();
  const files = [...html.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, to]) => new URL(to, `http://app.test${address}`));
  expect(await Promise.all(files.map(async ({ pathname }) => (await ask(pathname)).status))).toEqual([200, 200, 200]);
  for (const path of ["../api/v1/jobs", "../api/v1/jobs/"])
    expect((await ask(new URL(path, files[0]).pathname)).status).toBe(200);
});

test("mistakes in mounting are named", async () => {
  const { ask, scheduler, handler } = mount(undefined, await startTestScheduler());
  expect(await told(await ask("/opsx/api/v1/jobs"))).toMatch(/^404 .*not under the handler's basePath, \/ops/);
  const atRoot = createHandler(scheduler, { authenticate: () => ADA });
  expect(await told(await atRoot(new Request("http://app.test/ops/")))).toMatch(/^404 .*GET \/ops; basePath is "\/"/);
  const incoming = new IncomingMessage(new Socket());
  expect(() => handler(incoming as never)).toThrow("wrap it in toNodeHandler");
  expect(() => toNodeHandler(handler)(incoming, { raw: {} } as never)).toThrow("use toFastifyHandler");
  for (const basePath of ["ops", "/ops/*", "http://app.test/ops", "/:tenant"])
    expect(() => createHandler(scheduler, { basePath })).toThrow("basePath: must be a path such as /ops");
  expect(() => createHandler(connect({ url: "127.0.0.1:1", token: "t" }))).toThrow("connect({ store })");
  const read = new Request("http://app.test/ops/api/v1/jobs", PUT);
  await read.text();
  expect(await told(await handler(read))).toMatch(/^500 the application has read the request's body/);
  await scheduler.stop();
  expect(await told(await ask("/ops/api/v1/jobs"))).toMatch(/^503 .*has stopped/);
});

test("only a known person is told why the store cannot be opened", async () => {
  const port = await freePort();
  const client = connect({ store: `postgres://127.0.0.1:${port}/x` });
  const ask = async (options: HandlerOptions) =>
    told(await createHandler(client, options)(new Request("http://app.test/api/v1/jobs")));
  expect(await ask({})).toBe("503 cannot reach the database");
  expect(await ask({ authenticate: () => ADA })).toContain(String(port));
});

test("a person's event stream is dropped when they leave, and ends when their sign-in is due a check", async () => {
  const { ask, scheduler } = mount();
  const text = (await ask("/ops/api/v1/events")).text();
  for (const leave of ["abort", "cancel"]) {
    for (let i = 0; i <= STREAMS_PER_TOKEN; i++) {
      const abort = new AbortController();
      const response = await ask("/ops/api/v1/events", { signal: abort.signal });
      expect(response.status).toBe(200);
      if (leave === "abort") abort.abort();
      else await response.body!.cancel();
    }
  }
  await scheduler.advance("5m");
  expect(await text).toContain("your sign-in must be checked; connect again");
});

test("a client straight on the store serves the API and its events from node:http, until it is closed", async () => {
  const store = connect({ store: await freshUrl("sqlite") });
  const handler = createHandler(store, { basePath: "/ops" });
  const server = createServer(toNodeHandler(handler));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { secret } = await store.tokens.create({ name: "ci", role: "operator" });
  const client = connect({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/ops`, token: secret });

  const listener = await listenTo(client);
  await client.jobs.put({ name: "eu/settle" });
  expect(await client.jobs.get("eu/settle")).toMatchObject({ name: "eu/settle" });
  await expect.poll(listener.told).toContain("jobs.put eu/settle");
  await store.close();
  expect(await listener.ended).toMatchObject({ code: "unavailable" });
});
