import sql from "sql-template-tag";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect, startScheduler } from "../../src/index.js";
import { withStore } from "../../src/operations/direct.js";
import { startTestScheduler } from "../../src/testing/index.js";
import { describeEachStore, freshUrl } from "../support/stores.js";
import { ADMIN_TOKEN, serve } from "./kit.js";

describeEachStore(
  "tokens",
  (kind) => {
    test("are seeded once by nodes that start together, and stay revoked on every node and after a restart", async () => {
      const store = await kind.freshUrl();
      const [a, b] = await Promise.all([serve({ store }), serve({ store }), serve({ store })]);
      const [seed, ...others] = await a.admin.tokens.list();
      expect([seed, others]).toMatchObject([{ name: "admin", role: "admin", groups: null, state: "active" }, []]);
      expect((await b.admin.audit.list({ operation: "tokens.create" })).items).toHaveLength(1);

      await a.admin.tokens.revoke(seed);
      await expect(b.admin.tokens.self()).rejects.toThrow("this token has been revoked");
      await expect((await serve({ store })).admin.tokens.self()).rejects.toMatchObject({ code: "unauthorized" });

      const made = await withStore({ store }, (api) => api.tokens.create({ name: "救援", role: "admin" }));
      expect(await connect({ url: b.url, token: made.secret }).tokens.self()).toEqual({
        id: made.id,
        name: "救援",
        role: "admin",
        groups: null,
        pools: null,
        expiresAt: null,
      });
      expect(made.createdBy).toBe("command line");
    });

    test("get a name that no active one has, however many nodes make them at once", async () => {
      const store = await kind.freshUrl();
      const nodes = await Promise.all([serve({ store }), serve({ store, adminToken: `${ADMIN_TOKEN}-new` })]);
      const makeFour = (numbered: boolean) =>
        Promise.allSettled(
          [...nodes, ...nodes].map(({ admin }) => admin.tokens.create({ name: "ci", role: "viewer", numbered })),
        );
      const refusals = (await makeFour(false)).flatMap((each) => (each.status === "rejected" ? each.reason : []));
      expect(refusals).toMatchObject(Array(3).fill({ code: "conflict", issues: [{ path: ["name"] }] }));
      await nodes[0].admin.tokens.revoke("ci");
      await makeFour(true);
      const active = (await nodes[0].admin.tokens.list()).filter(({ state }) => state === "active");
      expect(active.map(({ name }) => name).sort()).toEqual(["admin", "admin-2", "ci", "ci-2", "ci-3", "ci-4"]);
    });

    test("leave an audit log that is paged, filtered and kept to the reader's groups", async () => {
      const { admin, as } = await serve({ store: await kind.freshUrl() });
      const operator = await as("operator", ["东"], ["default"]);
      await admin.jobs.put({ group: "west", name: "w" });
      await operator.jobs.put({ group: "东", name: "e" });
      await operator.jobs.pause({ group: "东", name: "e" });
      const read = async (client: typeof admin, filter = {}) =>
        (await client.audit.list(filter)).items.map((each) => `${each.actor}: ${each.operation} ${each.target}`);
      const own = ["a operator: jobs.pause e", "a operator: jobs.put e"];
      expect(await read(operator)).toEqual(own);
      expect(await read(await as("viewer"))).toEqual([...own, "admin: jobs.put w"]);
      expect(await read(admin, { target: "e" })).toEqual(own);
      expect(await read(admin, { actor: "a operator" })).toEqual(own);
      expect(await read(admin, { group: "west" })).toEqual(["admin: jobs.put w"]);
      const { cursor } = await admin.audit.list({ operation: "jobs.put", limit: 1 });
      expect(await read(admin, { operation: "jobs.put", cursor })).toEqual(["admin: jobs.put w"]);
      await expect(operator.audit.list({ group: "west" })).rejects.toMatchObject({ code: "forbidden" });
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

test("a secret is shown once, and is not in the store", async () => {
  const { admin, node } = await serve();
  const { secret, ...token } = await admin.tokens.create({ name: "ci", role: "operator", groups: ["a", "a", "b"] });
  expect(secret).toMatch(/^carillon_[0-9a-f]{64}$/);
  expect(token.groups).toEqual(["a", "b"]);
  expect(await admin.tokens.list()).toContainEqual(token);
  const stored = JSON.stringify([
    await node.services.db.all(sql`SELECT * FROM {tokens}`),
    await node.services.db.all(sql`SELECT * FROM {audit}`),
  ]);
  expect(stored).toContain(token.id);
  for (const each of [secret.slice(9), ADMIN_TOKEN]) expect(stored).not.toContain(each);
});

test("a token expires, and a limited admin can make none that reaches further or lasts longer", async () => {
  const s = await startTestScheduler({ listen: "0", now: "2030-01-01T00:00:00Z" });
  onTestFinished(() => s.stop());
  const root = await s.tokens.create({ name: "root", role: "admin" });
  const wide = await s.tokens.create({ name: "wide", role: "viewer", groups: ["a", "z"] });
  const own = await s.tokens.create({ name: "lead", role: "admin", groups: ["a", "b"], expiresIn: "1h" });
  const lead = connect({ url: s.url, token: own.secret });

  for (const groups of [undefined, ["a", "z"]]) {
    await expect(lead.tokens.create({ name: "x", role: "viewer", groups })).rejects.toMatchObject({
      code: "forbidden",
    });
  }
  await expect(lead.tokens.create({ name: "x", role: "viewer", groups: [] })).rejects.toThrow("must name a group");
  for (const other of [root, wide, "root"]) {
    await expect(lead.tokens.revoke(other)).rejects.toMatchObject({ code: "not-found" });
  }
  const child = await lead.tokens.create({ name: "child", role: "admin", groups: ["a"] });
  expect(child.expiresAt).toBe("2030-01-01T01:00:00.000Z");
  expect(new Set((await lead.tokens.list()).map((each) => each.name))).toEqual(new Set(["child", "lead"]));

  await s.advance("59m");
  expect((await lead.tokens.self()).name).toBe("lead");
  await s.advance("1m");
  await expect(lead.tokens.self()).rejects.toThrow("this token has expired");
});

test("a token is revoked by its name only if no other active one has it", async () => {
  const { admin, node } = await serve();
  const first = await admin.tokens.create({ name: "ci", role: "viewer" });
  const second = await admin.tokens.create({ name: "twin", role: "viewer" });
  // Release 0.1.0 could make such a pair.
  await node.services.db.run(sql`UPDATE {tokens} SET name = 'ci' WHERE id = ${second.id}`);
  await expect(admin.tokens.revoke("ci")).rejects.toMatchObject({ code: "conflict" });
  const revoked = await admin.tokens.revoke(first.id);
  expect(await admin.tokens.revoke(first.id)).toEqual(revoked);
  expect(await admin.tokens.revoke("ci")).toMatchObject({ id: second.id, state: "revoked" });
  expect((await admin.audit.list({ operation: "tokens.revoke" })).items).toHaveLength(2);
});

test("an expiry too far away to write down is refused", async () => {
  const { admin } = await serve();
  const creating = admin.tokens.create({ name: "x", role: "viewer", expiresIn: "104000000d" });
  await expect(creating).rejects.toMatchObject({ code: "invalid" });
});

test("the first token comes from the environment, and a weak one is refused without being shown", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("CARILLON_ADMIN_TOKEN", "hunter2");
  await expect(startScheduler({ store: "memory:" })).rejects.toThrow(/^(?!.*hunter2)adminToken: .*at least 16/);
  vi.stubEnv("CARILLON_ADMIN_TOKEN", `${ADMIN_TOKEN}\r\n`);
  expect((await (await serve({ adminToken: undefined })).admin.tokens.self()).role).toBe("admin");
  vi.stubEnv("CARILLON_ADMIN_TOKEN", "");
  expect(await (await serve({ adminToken: undefined })).scheduler.tokens.list()).toEqual([]);
});

test("working straight on a store starts no node", async () => {
  const store = await freshUrl("sqlite");
  await withStore({ store }, (api) => api.jobs.put({ name: "kept" }));
  await withStore({ store }, async (api) => {
    expect(await api.nodes.list()).toEqual([]);
    expect(await api.jobs.get("kept")).toMatchObject({ name: "kept" });
  });
});
