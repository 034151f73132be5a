import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { type Api, CarillonError, connect } from "../../src/index.js";
import { freePort, startNode } from "../support/process.js";
import { ADMIN_TOKEN, echo, serve } from "./kit.js";

const NAMES = [
  "a/b",
  "100%",
  "%2F",
  "%252F",
  "%E4",
  "结算",
  "🔔",
  "a?b=c&d#e",
  "a+b c",
  "a\\b",
  "...",
  "a/../b",
  "true",
  "12",
  '"q"',
  "__proto__",
  "a\u2028b",
];

describe.each(["scheduler", "admin"] as const)("the methods of the %s", (side) => {
  const start = async (): Promise<Api> => (await serve())[side];

  test("keep every name as it is, in a path, a query and a body", async () => {
    const api = await start();
    for (const name of NAMES) {
      const key = { group: name, name };
      await api.jobs.put({ ...key, task: "echo" });
      await api.triggers.put(key, name, { cron: "0 0 1 1 *" });
      expect(await api.jobs.get(key)).toMatchObject({ ...key, triggers: [{ name }] });
      expect((await api.jobs.list({ group: name, search: name })).items).toMatchObject([key]);
      await api.jobs.delete(key);
      expect(await api.jobs.get(key)).toBeNull();
    }
  });

  test("take dates, lists, numbers and switches, and give plain values", async () => {
    const api = await start();
    const when = new Date("2099-01-01T00:00:00Z");
    const { id } = await api.runs.schedule(echo, { at: when, data: { when, gone: undefined, list: [undefined] } });
    await api.runs.schedule("echo", [{ at: "2098-01-01T00:00:00Z" }]);
    const { items } = await api.runs.list({ state: ["pending", "failed"], from: when, limit: 5 });
    expect(items.map((run) => [run.id, run.data])).toEqual([[id, { when: when.toISOString(), list: [null] }]]);
    expect(await api.jobs.put([{ name: "a" }, { name: "b" }])).toHaveLength(2);
    expect(await api.jobs.pause("a")).toBeNull();
    expect((await api.jobs.list({ paused: false })).items.map((job) => job.name)).toEqual(["b"]);
    expect((await api.jobs.put((await api.jobs.get("a"))!)).outcome).toBe("unchanged");
    expect(await api.runs.cancelByKey("none")).toBeNull();
  });

  test("find no run under an id that cannot be a path", async () => {
    const api = await start();
    for (const id of ["", ".", "..", "\ud800", "a\n/"]) {
      expect(await api.runs.get(id)).toBeNull();
      await expect(api.runs.cancel(id)).rejects.toMatchObject({ code: "not-found" });
    }
  });
});

test("the client and the library give equal values and equal errors", async () => {
  const { scheduler, admin } = await serve();
  await scheduler.calendars.put("days", { dates: ["2030-01-01"] });
  const triggers = [{ name: "t", cron: "0 0 1 1 *", exclude: ["days"] }];
  await scheduler.jobs.apply(
    { jobs: [{ name: "a", task: "echo", data: { fail: "no" }, triggers }] },
    { source: "file" },
  );
  const { id } = await scheduler.jobs.run("a");
  await expect.poll(async () => (await scheduler.runs.get(id))!.state).toBe("failed");

  const reads: ((api: Api) => Promise<unknown>)[] = [
    (api) => api.jobs.get("a"),
    (api) => api.jobs.list(),
    (api) => api.jobs.export(),
    (api) => api.jobs.apply({ jobs: [{ name: "b", triggers }] }, { source: "file", prune: true, dryRun: true }),
    (api) => api.triggers.list("a"),
    (api) => api.calendars.list(),
    (api) => api.groups.list(),
    (api) => api.runs.get(id),
    (api) => api.runs.logs(id),
    (api) => api.tokens.list(),
    (api) => api.audit.list(),
  ];
  for (const read of reads) expect(await read(admin)).toStrictEqual(await read(scheduler));

  const loop: Record<string, unknown> = {};
  loop.self = loop;
  const faults: ((api: Api) => Promise<unknown>)[] = [
    ...[NaN, new Date(NaN), new Map(), () => {}, 1n, loop].map(
      (value) => (api: Api) => api.jobs.run("a", { data: { value } }),
    ),
    (api) => api.jobs.put({ name: "b", retry: { maxAttempts: Infinity } }),
    (api) => api.jobs.put({ name: "b", triger: [] } as never),
    (api) => api.jobs.put({ name: "b", triggers: [{ every: "1h", exclude: ["dais"] }] }),
    (api) => api.jobs.put({ name: "a" }),
    (api) => api.jobs.pause("missing"),
    (api) => api.jobs.list({ limit: "5" as never }),
    (api) => api.jobs.list({ cursor: "junk" }),
    (api) => api.jobs.get(undefined as never),
    (api) => api.runs.list({ state: [] }),
    (api) => api.runs.list({ from: new Date(NaN) }),
    (api) => api.calendars.delete("days"),
  ];
  for (const fault of faults) {
    const [remote, local] = await Promise.all([admin, scheduler].map((api) => fault(api).catch((error) => error)));
    expect(remote, String(fault)).toBeInstanceOf(CarillonError);
    expect([remote.code, remote.message, remote.issues]).toEqual([local.code, local.message, local.issues]);
  }
});

test("a transaction is refused, and nothing is written", async () => {
  const { admin } = await serve();
  await expect(admin.jobs.put({ name: "a" }, { transaction: {} })).rejects.toThrow(/^transaction: cannot be sent/);
  expect(await admin.jobs.get("a")).toBeNull();
});

test("the URL and the token come from the environment, and bad ones are not repeated", async () => {
  const { url } = await serve();
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("CARILLON_URL", "");
  vi.stubEnv("CARILLON_TOKEN", "");
  expect(() => connect()).toThrow("set CARILLON_URL");
  vi.stubEnv("CARILLON_URL", `${url}/`);
  expect(() => connect()).toThrow("set CARILLON_TOKEN");
  vi.stubEnv("CARILLON_TOKEN", `${ADMIN_TOKEN}\n`);
  expect((await connect().tokens.self()).name).toBe("admin");
  expect(() => connect({ token: "hunter2\nx: y" })).toThrow(/^(?!.*hunter2)token: /);
  expect(() => connect({ url: url.replace("//", "//me:hunter2@") })).toThrow(/^(?!.*hunter2).*is not an address/);
});

describe("what is not a scheduler is unavailable", () => {
  async function mock(listener: RequestListener) {
    const server = createServer(listener).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    return `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  }
  const failure = async (url: string, timeout?: string) => {
    const error = await connect({ url, token: ADMIN_TOKEN, timeout })
      .jobs.get("a")
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "unavailable" });
    return error.message;
  };

  test("a closed port", async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    expect(await failure(url)).toBe(`cannot reach the scheduler at ${url}: nothing is listening there`);
  });

  test.each([200, 404, 502])("another server's status %i", async (status) => {
    const url = await mock((_, response) => response.writeHead(status).end("{}"));
    expect(await failure(url)).toContain(`answered with status ${status}`);
  });

  test("a silent server", async () => {
    expect(await failure(await mock(() => {}), "50ms")).toContain("silent for 50 ms");
  });

  test("a wrong path on a scheduler", async () => {
    expect(await failure(`${(await serve()).url}/api`)).toContain("has no route GET /api/v1/jobs/default/a");
  });

  test("a redirect, which is not followed", async () => {
    const target = vi.fn<RequestListener>((_, response) => response.end());
    const location = await mock(target);
    const url = await mock((_, response) => response.writeHead(307, { location }).end());
    expect(await failure(url)).toContain(`redirects to ${location}`);
    expect(target).not.toHaveBeenCalled();
  });
});

test("a client loads no database driver and no server", async () => {
  const { url } = await serve();
  const hook = `export function resolve(name, context, next) {
    if (/^(pg|mysql2|@photostructure|hono|@hono|prom-client)(\\/|$)/.test(name)) throw new Error("loaded " + name);
    return next(name, context);
  }`;
  const program = `import { register } from "node:module";
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    const { connect } = await import(${JSON.stringify(new URL("../../dist/index.js", import.meta.url))});
    console.log("I am " + (await connect().tokens.self()).name);`;
  const env = { CARILLON_URL: url, CARILLON_TOKEN: ADMIN_TOKEN };
  const child = startNode(["--input-type=module", "-e", program], { env });
  expect((await child.waitFor(/I am (\w+)/))[1]).toBe("admin");
});
