/** These tests walk the table of operations, so a new one is covered as soon as it is listed. */
import { describe, expect, test } from "vitest";
import { OPERATION_HEADER } from "../../src/http/wire.js";
import { listOperations } from "../../src/operations/index.js";
import { ROLES } from "../../src/operations/calls/operation.js";
import { startSession } from "../../src/operations/security/sessions.js";
import { requestOf, serve } from "./kit.js";

const everyOperation = listOperations();
const OTHER_ROUTES = ["GET /metrics", "GET /api/v1/openapi.json", "GET /api/v1/events", "GET /api/v2/x", "POST /x"];

test("no route but the probes answers without a good token", async () => {
  const { call, as, scheduler } = await serve();
  const revoked = await as("admin");
  await scheduler.tokens.revoke(revoked.id);
  const routes = [...everyOperation.map(({ operation }) => requestOf(operation, {})[0]), ...OTHER_ROUTES];
  for (const route of routes) {
    for (const token of [null, "not-a-token", revoked.secret]) {
      const { status, body, headers } = await call(route, undefined, token);
      expect([route, status, body.error.code]).toEqual([route, 401, "unauthorized"]);
      expect(headers.get("www-authenticate")).toMatch(/^Bearer/);
    }
  }
  expect(await call("GET /health/live", undefined, null)).toMatchObject({ status: 200, text: "live\n" });
  expect(await call("GET /health/ready", undefined, null)).toMatchObject({ status: 200, text: "ready\n" });
});

test.each(ROLES)("a token with the %s role reaches exactly the routes of that role and below", async (role) => {
  const { call, as } = await serve();
  const { secret } = await as(role);
  for (const { name, operation } of everyOperation) {
    const { status, headers } = await call(...requestOf(operation, {}), secret);
    const allowed = ROLES.indexOf(role) >= ROLES.indexOf(operation.role);
    expect(headers.get(OPERATION_HEADER)).toBe(name);
    expect(allowed ? [200, 400, 404, 409] : [403], name).toContain(status);
  }
});

/** Something of every kind in a group, and the inputs that aim each operation at them. */
async function furnish({ scheduler, node, as, url }: Awaited<ReturnType<typeof serve>>, group: string, mark: string) {
  const name = `job-${mark}`;
  const job = { group, name, task: "echo", data: { fail: mark }, triggers: [{ name: "t", cron: "0 0 1 1 *" }] };
  await scheduler.jobs.apply({ jobs: [job, { group, name: `other-${mark}`, task: "echo" }] }, { source: group });
  await scheduler.calendars.put("days", { dates: ["2030-01-01"] });
  const { id } = await scheduler.jobs.run(job);
  await expect.poll(async () => (await scheduler.runs.get(id))!.state).toBe("failed");
  const pending = await scheduler.runs.schedule("echo", { group, key: "k", in: "1d", data: { mark } });
  const backfill = await scheduler.backfills.start(job, { from: "2017-06-01", to: "2018-06-01" });
  await expect.poll(async () => (await scheduler.backfills.get(backfill))!.state).not.toBe("running");
  await scheduler.limits.override("spare", { concurrency: 1, force: true });
  const token = await as("viewer", [group]);
  const person = `person-${mark}`;
  const signIn = { name: person, groups: [group], subject: "1", rules: [], idToken: "" };
  await startSession(node.services, { ...signIn, role: "viewer" }, 3_600_000);
  // It beats at the scheduler's own probe, so that nothing leaves the test.
  const destination = { type: "heartbeat", url: `${url}/health/live`, every: "1d" } as const;
  await scheduler.alerts.putDestination("monitor", destination);
  const common = { group, name, job: name, id, ids: [id, pending.id], trigger: "t", key: "k", force: true };
  const special: Record<string, object> = {
    "jobs.put": { jobs: [{ group, name: "new" }] },
    "jobs.apply": { jobs: [], source: group, prune: true },
    "jobs.preview": { job },
    "jobs.getVersion": { version: 1 },
    "jobs.restore": { version: 1 },
    "calendars.preview": { definition: { weekly: ["SUN"] }, year: 2030 },
    "backfills.start": { from: "2019-06-01", to: "2020-06-01" },
    "backfills.get": { id: backfill.id },
    "backfills.cancel": { id: backfill.id },
    "triggers.put": { definition: { every: "1d" } },
    "calendars.put": { name: "more", definition: { dates: ["2030-01-02"] } },
    "calendars.delete": { name: "days" },
    "runs.schedule": { task: "echo", runs: [{ group }] },
    "limits.override": { name: "spare", concurrency: 2 },
    "limits.reset": { name: "spare" },
    "nodes.standby": { id: scheduler.id },
    "nodes.activate": { id: scheduler.id },
    "jobs.glance": { jobs: [{ group, name }] },
    "alerts.putDestination": { ...destination, name: "monitor" },
    "alerts.deleteDestination": { name: "monitor" },
    "alerts.test": { name: "monitor" },
    "tokens.create": { name: "new", role: "viewer", groups: [group] },
    "sessions.end": { id: person },
    "tokens.revoke": { id: token.id },
  };
  return (operation: string) => ({ ...common, ...special[operation] });
}

test("a token limited to one group learns and changes nothing of another, through any operation", async () => {
  const server = await serve();
  const { call, as, scheduler } = server;
  const inputOf = await furnish(server, "theirs", "private");
  const { secret } = await as("admin", ["mine"]);
  const state = async () => [
    await scheduler.jobs.list(),
    await scheduler.runs.list(),
    await scheduler.tokens.list(),
    await scheduler.calendars.list(),
    await scheduler.audit.list({ group: "theirs" }),
    (await scheduler.cluster.status()).paused,
  ];
  const before = await state();
  for (const { name, operation } of everyOperation) {
    const aimed = await call(...requestOf(operation, inputOf(name)), secret);
    // An error may repeat the name that it was given.
    expect(aimed.status === 200 ? aimed.text : aimed.text.replaceAll("job-private", ""), name).not.toContain("private");
    expect(aimed.status, name).toBeLessThan(500);
    if (operation.scope === "cluster") expect(aimed.status, name).toBe(403);
    const unfiltered = await call(...requestOf(operation, {}), secret);
    expect(unfiltered.text, name).not.toMatch(/private|theirs/);
  }
  expect((await call("GET /metrics", undefined, secret)).status).toBe(403);
  expect(await state()).toEqual(before);
});

test("what an operation gives has the shape that it declares", async () => {
  const server = await serve();
  const inputOf = await furnish(server, "g", "m");
  const answered: string[] = [];
  for (const { name, operation } of everyOperation.filter((each) => each.operation.role === "viewer")) {
    const { status, body } = await server.call(...requestOf(operation, inputOf(name)));
    if (status !== 200) continue;
    answered.push(name);
    expect(operation.output.parse(body), name).toEqual(body);
  }
  expect(answered).toEqual(
    expect.arrayContaining(["jobs.get", "runs.get", "jobs.glance", "jobs.history", "audit.list"]),
  );
});

test("errors do not name the jobs or groups of others", async () => {
  const { scheduler, as } = await serve();
  const mine = await as("operator", ["mine"]);
  const after = (group: string, name: string) => [{ dependsOn: [{ group, name }] }];
  const jobs = [
    { group: "mine", name: "first" },
    { group: "theirs", name: "private", triggers: after("mine", "first") },
    { group: "mine", name: "last", triggers: after("theirs", "private") },
  ];
  await scheduler.jobs.apply({ jobs }, { source: "shared" });
  await expect(mine.jobs.delete(jobs[0])).rejects.toThrow(
    "cannot delete mine/first: a job in another group depends on it",
  );
  await expect(mine.jobs.put({ ...jobs[0], triggers: after("mine", "last") }, { force: true })).rejects.toThrow(
    /^(?!.*private).*each other: .*a job in another group/,
  );
  await expect(mine.jobs.apply({ jobs: [] }, { source: "shared", prune: true, dryRun: true })).rejects.toThrow(
    "this would delete jobs in a group that this token may not use",
  );
  await expect(mine.jobs.put({ group: "mine", name: "x", triggers: after("theirs", "private") })).rejects.toMatchObject(
    {
      code: "forbidden",
    },
  );
  await expect(scheduler.jobs.delete(jobs[0])).rejects.toThrow("theirs/private depends on it");
});

describe("the audit log", () => {
  // A job's preview changes nothing, but costs as much as a put, and so needs the same role.
  const changing = everyOperation.filter(
    ({ name, operation }) =>
      operation.role !== "viewer" && !operation.route.startsWith("GET") && name !== "jobs.preview",
  );

  test.each(changing)("records $name", async ({ name, operation }) => {
    const server = await serve();
    const inputOf = await furnish(server, "g", "m");
    const undone = everyOperation.find((each) => each.name === name.replace(".resume", ".pause") && each.name !== name);
    if (undone) await server.call(...requestOf(undone.operation, inputOf(name)));
    const { status, text } = await server.call(...requestOf(operation, inputOf(name)));
    expect(status, `${text}; does furnish() give ${name} an input?`).toBe(200);
    const { items } = await server.admin.audit.list({ operation: name, actor: "admin" });
    expect(items).not.toEqual([]);
  });

  test("keeps from other roles what only an admin may list", async () => {
    const server = await serve();
    await furnish(server, "g", "m");
    const operator = await server.as("operator");
    const areas = async (api: typeof server.admin) =>
      new Set((await api.audit.list()).items.map((each) => each.operation.split(".")[0]));
    expect(await areas(server.admin)).toEqual(
      new Set(["limits", "jobs", "backfills", "calendars", "tokens", "sessions", "alerts"]),
    );
    expect(await areas(operator)).toEqual(new Set(["limits", "jobs", "backfills", "calendars"]));
  });

  test("gives each group its own part of a bulk change", async () => {
    const { admin, as } = await serve();
    const groups = Array.from({ length: 90 }, (_, i) => (i < 30 ? "mine" : "theirs"));
    await admin.jobs.put(groups.map((group, i) => ({ group, name: `j${i}` })));
    await admin.runs.schedule(
      "echo",
      groups.map((group) => ({ group, in: "1d" })),
    );
    const { items } = await (await as("viewer", ["mine"])).audit.list();
    expect(items.map(({ operation, detail }) => [operation, detail])).toEqual([
      ["runs.schedule", { runs: 30 }],
      ["jobs.put", { created: 30, updated: 0, deleted: 0 }],
    ]);
  });
});
