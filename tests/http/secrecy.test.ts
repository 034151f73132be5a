import sql from "sql-template-tag";
import { expect, onTestFinished, test } from "vitest";
import { connect, startExecutor, startScheduler } from "../../src/index.js";
import { listOperations } from "../../src/operations/index.js";
import { makeCertificate } from "../support/certificate.js";
import { startProxy } from "../support/proxy.js";
import { describeEachStore } from "../support/stores.js";
import { ADMIN_TOKEN, echo, listenTo, recordingLogger, requestOf, serve } from "./kit.js";

const SECRET = "the-link-secret-0123456789";

test("the API, its events and the links run over TLS, and an unknown certificate is refused", async () => {
  const tls = makeCertificate();
  const { url, admin } = await serve({ tls, ca: tls.cert, secret: SECRET, tasks: undefined });
  expect(url).toMatch(/^https:/);
  const { told } = await listenTo(admin);
  const { logger } = recordingLogger();
  const executor = await startExecutor({ scheduler: url, ca: tls.cert, secret: SECRET, tasks: [echo], logger });
  onTestFinished(() => executor.stop());
  const { id } = await admin.runs.schedule(echo, { data: { over: "tls" } });
  await expect.poll(told).toContain(`succeeded ${id}`);
  expect((await admin.runs.get(id))!.result).toEqual({ over: "tls" });

  for (const ca of [undefined, makeCertificate().cert]) {
    await expect(connect({ url, token: ADMIN_TOKEN, ca }).tokens.self()).rejects.toThrow(/cannot reach .*certificate/);
  }
  const plain = { url: url.replace("https", "http"), token: ADMIN_TOKEN };
  await expect(connect(plain).tokens.self()).rejects.toMatchObject({ code: "unavailable" });
  expect(() => connect({ ...plain, ca: tls.cert })).toThrow("ca: goes only with an https URL");
});

describeEachStore(
  "with a database that goes away",
  (kind) => {
    test("every call is unavailable until it returns, and no secret reaches a log or an answer", async () => {
      const direct = new URL(await kind.freshUrl());
      const proxy = await startProxy(Number(direct.port));
      onTestFinished(() => proxy.stop());
      const { scheduler, node, admin, call, as, lines, url } = await serve({
        store: proxy.through(direct.href),
        secret: SECRET,
      });
      const viewer = await as("viewer");
      const { told } = await listenTo(admin);
      const said: string[] = [];
      const reads = listOperations().filter(({ operation }) => operation.route.startsWith("GET"));
      const routes = [...reads.map(({ operation }) => requestOf(operation, {})[0]), "GET /metrics"];
      for (const route of routes) said.push((await call(route)).text);
      said.push((await call(`GET /api/v1/jobs?token=${viewer.secret}`, undefined, `${viewer.secret}x`)).text);
      said.push((await call("PUT /api/v1/jobs", `{"a":${viewer.secret}}`)).text);

      const midway = node.services.db.transaction((tx) => {
        proxy.refuse();
        return tx.all(sql`SELECT 1`);
      });
      await expect(midway).rejects.toMatchObject({ name: "CarillonError", code: "unavailable" });
      for (const api of [scheduler, admin]) {
        const error = await api.jobs.put({ name: "a" }).catch((thrown) => thrown);
        expect(error).toMatchObject({
          code: "unavailable",
          message: expect.stringMatching(/^cannot reach the database/),
        });
        said.push(error.message);
      }
      expect(await call("GET /api/v1/jobs", undefined, "anyone")).toMatchObject({
        status: 503,
        body: { error: { code: "unavailable", message: "cannot reach the database" } },
      });
      await expect.poll(async () => (await call("GET /health/ready")).text).toBe("the store cannot be reached\n");
      expect((await fetch(`${url}/health/live`)).status).toBe(200);

      proxy.heal();
      await expect.poll(async () => (await call("GET /health/ready")).status).toBe(200);
      await expect.poll(() => admin.jobs.put({ name: "back" })).toMatchObject({ name: "back" });
      await expect.poll(told).toContain("jobs.put back");

      const wrong = new URL(direct);
      wrong.password = "a-wrong-password";
      said.push(
        await startScheduler({ store: wrong.href }).then(
          () => "",
          (error) => `${error.stack}`,
        ),
      );
      expect(said.at(-1)).toContain("cannot open the store");
      expect(lines.join()).toContain("cannot reach the database");
      for (const secret of [direct.password, wrong.password, SECRET, ADMIN_TOKEN, viewer.secret]) {
        expect([...said, ...lines].join("\n")).not.toContain(secret);
      }
    });
  },
  { kinds: ["postgres", "mariadb", "mysql"] },
);
