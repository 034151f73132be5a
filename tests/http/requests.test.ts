import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { Validator } from "@seriousme/openapi-schema-validator";
import sql from "sql-template-tag";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { mergeInput } from "../../src/http/input.js";
import { LIMITS } from "../../src/index.js";
import { listOperations } from "../../src/operations/index.js";
import { launch } from "../../src/node/start.js";
import { freePort } from "../support/process.js";
import { ADMIN_TOKEN, serve } from "./kit.js";

test("the path, the query and the body make one input", async () => {
  const { call } = await serve();
  expect((await call("PUT /api/v1/jobs?ifAbsent=true", '\uFEFF{"jobs":[{"name":"a"}]}\r\n')).body).toEqual([
    { group: "default", name: "a", outcome: "created" },
  ]);
  expect(await call("POST /api/v1/jobs/default/a/pause")).toMatchObject({ status: 200, text: "null" });
  expect((await call("GET /api/v1/jobs?paused=true&limit=1")).body.items).toHaveLength(1);
  expect((await call("GET /api/v1/runs?state=failed&state=lost")).body).toEqual({ items: [], cursor: null });
  expect((await call("POST /api/v1/jobs/default/a/run", { name: "a", data: 1 })).body.data).toBe(1);
});

test("a query's text becomes what the schema asks for", () => {
  const schema = z.object({
    numbers: z.array(z.int()).optional(),
    text: z.string().max(2),
    either: z.union([z.int(), z.literal("all")]),
    nested: z.object({ a: z.boolean() }),
  });
  const query = { numbers: ["1"], text: ["123"], either: ["4"], nested: ['{"a":true}'] };
  expect(mergeInput(schema, [query], {})).toEqual({ numbers: [1], text: "123", either: 4, nested: { a: true } });
});

test.each([
  ["GET /api/v1/jobs?limit=many", undefined, 400, "invalid", 'limit: expected number, got "many"'],
  ["GET /api/v1/jobs?limit=1&limit=2", undefined, 400, "invalid", "limit: is given more than once"],
  ["GET /api/v1/jobs?limt=1", undefined, 400, "invalid", 'did you mean "limit"?'],
  ["GET /api/v1/jobs?constructor=1", undefined, 400, "invalid", 'unknown key "constructor"'],
  ["GET /api/v1/jobs/default/a%00", undefined, 400, "invalid", "control characters"],
  ["POST /api/v1/jobs/default/a/run", { name: "b" }, 400, "invalid", "name: has different values"],
  ["DELETE /api/v1/groups/default", { only: "a" }, 400, "invalid", 'unknown key "only"'],
  ["PUT /api/v1/jobs", undefined, 400, "invalid", "jobs: is required"],
  ["PUT /api/v1/jobs", '{"jobs":[]x', 400, "invalid", "is not valid JSON at position 10"],
  ["PUT /api/v1/jobs", "[]", 400, "invalid", "must be a JSON object"],
  ["PUT /api/v1/jobs", Buffer.from('{"a":"\xff"}', "latin1"), 400, "invalid", "is not UTF-8"],
  ["POST /api/v1/runs", '{"task":"echo","runs":[{"data":1e999}]}', 400, "invalid", "1e999 would change"],
  [
    "POST /api/v1/runs",
    '{"task":"echo","runs":[{},{"data":{"ids":[1,1541815603606036481]}}]}',
    400,
    "invalid",
    'runs[1].data.ids[1]: 1541815603606036481 would change as a JSON number; write "1541815603606036481" to keep it',
  ],
  ["GET /api/v1/jobs/default/a", undefined, 404, "not-found", "there is no job"],
  ["GET /api/v1/nothing", undefined, 404, "not-found", "there is no route GET /api/v1/nothing"],
])("%s with the body %j is refused", async (route, body, status, code, message) => {
  const answer = await (await serve()).call(route, body);
  expect([answer.status, answer.body]).toEqual([
    status,
    { error: { code, message: expect.stringContaining(message), issues: expect.any(Array) } },
  ]);
});

test("an unexpected error is logged, and answered without its cause", async () => {
  const { call, node, lines } = await serve();
  await node.services.db.run(sql`DROP TABLE {calendars}`);
  const { status, body } = await call("GET /api/v1/calendars");
  expect([status, body.error.code]).toEqual([500, "internal"]);
  expect(body.error.message).not.toContain("table");
  expect(lines.join()).toContain("Could not answer GET /api/v1/calendars: no such table");
});

describe("limits", () => {
  /** Sends the start of a body and never its end, so an answer proves that the rest was not awaited. */
  async function begin(url: string, start: string, { token = ADMIN_TOKEN, length = 0, method = "PUT", path = "jobs" }) {
    const size = length ? { "content-length": length } : { "transfer-encoding": "chunked" };
    const sent = request(`${url}/api/v1/${path}`, { method, headers: { authorization: `Bearer ${token}`, ...size } });
    onTestFinished(() => void sent.destroy());
    sent.on("error", () => {}).write(start);
    const [response] = await once(sent, "response");
    return `${response.statusCode} ${((await json(response)) as any).error.message}`;
  }

  test("a body is not read for a caller who may not send it", async () => {
    const { url, as } = await serve();
    expect(await begin(url, "{", { token: "unknown" })).toMatch(/^401/);
    expect(await begin(url, "{", { token: (await as("viewer")).secret })).toMatch(/^403/);
  });

  test("a body is refused as soon as it is too large, too deep or has too many values", async () => {
    const { url } = await serve();
    expect(await begin(url, "{", { length: LIMITS.body + 1 })).toMatch(/^413 .*128 MiB/);
    expect(await begin(url, " ".repeat(LIMITS.readBody + 1), { method: "DELETE", path: "groups/a" })).toMatch(
      /^413 .*4 MiB/,
    );
    expect(await begin(url, "[".repeat(LIMITS.bodyDepth + 1), {})).toMatch(/^413 .*nested more than 64 deep/);
    expect(await begin(url, `[${"0,".repeat(LIMITS.bodyValues)}`, {})).toMatch(/^413 .*more than 10000000 values/);
  });

  test("brackets in text, and data as deep as the library takes, are within them", async () => {
    const { admin } = await serve();
    let data: unknown = `\\"${"[{".repeat(100)}\\`;
    for (let i = 0; i < LIMITS.depth; i++) data = [data];
    await admin.jobs.put({ name: "a", triggers: [{ cron: "0 0 1 1 *", data }] });
    expect((await admin.jobs.get("a"))!.triggers[0].data).toEqual(data);
  });
});

test("a node that is still starting is live, but neither ready nor serving", async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  const answers: string[] = [];
  const prepare = async () => {
    for (const path of ["/health/live", "/health/ready", "/api/v1/jobs"]) {
      const response = await fetch(url + path);
      answers.push(`${response.status} ${await response.text()}`);
    }
  };
  const { scheduler } = await launch({ store: "memory:", listen: url.slice(7) }, { prepare });
  await scheduler.stop();
  expect(answers).toEqual(["200 live\n", "503 starting\n", expect.stringMatching(/^503 .*"unavailable".*starting/)]);
});

test("the OpenAPI document is valid, and has every operation", async () => {
  const { body } = await (await serve()).call("GET /api/v1/openapi.json");
  const validator = new Validator();
  expect(await validator.validate(structuredClone(body))).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
  const ids = Object.values<object>(body.paths).flatMap((item) => Object.values(item).map((each) => each.operationId));
  expect(new Set(ids)).toEqual(new Set([...listOperations().map(({ name }) => name), "events"]));

  const run = body.paths["/api/v1/jobs/{group}/{name}/run"].post;
  expect(run.parameters).toMatchObject([
    { name: "group", in: "path", required: true },
    { name: "name", in: "path", required: true },
  ]);
  expect(Object.keys(run.requestBody.content["application/json"].schema.properties)).toEqual(["data"]);
  expect(run.responses[200].content["application/json"].schema).toEqual({ $ref: "#/components/schemas/Run" });
  expect(body.paths["/api/v1/runs"].get.parameters).toContainEqual(
    expect.objectContaining({ name: "from", in: "query", schema: expect.objectContaining({ type: "string" }) }),
  );
});
