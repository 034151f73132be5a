import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it, onTestFinished, vi } from "vitest";
import { connect, startScheduler, task } from "../../src/index.js";
import { tempDir } from "../support/cleanup.js";
import { ROOT } from "../support/folder.js";
import { startNode } from "../support/process.js";
import { describeEachStore, freshUrl } from "../support/stores.js";

const PROGRAM = `
import { connect } from "${pathToFileURL(join(ROOT, "dist/index.js")).href}";
const client = connect({ store: process.env.STORE });
await Promise.all([1, 2, 3].map((n) => client.runs.schedule("double", { data: { n } })));
console.log((await client.nodes.list()).length, "nodes");
const closed = connect({ store: process.env.STORE });
await closed.jobs.list();
await closed.close();
console.log("closed");
`;

describeEachStore(
  "a client straight on the store",
  (store) => {
    it("is not a node, lets its process exit, and leaves work for a scheduler", async () => {
      const url = await store.freshUrl();
      const { code, output } = await startNode(["--input-type=module", "-e", PROGRAM], { env: { STORE: url } }).exited;
      expect([code, output]).toEqual([0, "0 nodes\nclosed\n"]);

      const double = task<{ n: number }>("double", ({ data }) => 2 * data.n);
      const scheduler = await startScheduler({ store: url, tasks: [double] });
      onTestFinished(() => scheduler.stop());
      const client = connect({ store: url });
      await client.runs.schedule(double, { data: { n: 4 } });
      const results = async () => new Set((await client.runs.list()).items.map((run) => run.result));
      await expect.poll(results).toEqual(new Set([2, 4, 6, 8]));

      await Promise.all([client.close(), client.close()]);
      await expect(client.jobs.list()).rejects.toMatchObject({
        code: "unavailable",
        message: "the client has been closed",
      });
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

it("follows events until its loop is left, its signal aborts or it is closed", async () => {
  const store = await freshUrl("sqlite");
  const scheduler = await startScheduler({ store, tasks: [task("hello", () => {})] });
  onTestFinished(() => scheduler.stop());
  const client = connect({ store });
  const abort = new AbortController();
  const [aborted, closed] = [client.events({ signal: abort.signal }), client.events()];
  const rest = async (events: AsyncIterable<unknown>) => {
    for await (const _ of events);
  };
  const endings = Promise.allSettled([rest(aborted), rest(closed)]);
  let id = "";
  for await (const event of client.events()) {
    if (event.type === "ready") ({ id } = await client.runs.schedule("hello"));
    if (event.type === "run:finished" && event.run.id === id) break;
  }
  abort.abort();
  await client.close();
  expect(await endings).toMatchObject([{ status: "fulfilled" }, { reason: { message: "the client has been closed" } }]);
});

it("tries again to open a store that it could not open", async () => {
  const obstacle = join(tempDir(), "data");
  writeFileSync(obstacle, "");
  const client = connect({ store: `sqlite:${obstacle}/carillon.db` });
  onTestFinished(() => client.close());
  await expect(client.jobs.list()).rejects.toThrow(/cannot open the store/);
  rmSync(obstacle);
  expect((await client.jobs.list()).items).toEqual([]);
});

it("refuses a store that no scheduler could share, and options for HTTP", () => {
  expect(() => connect({ store: "memory:" })).toThrow(/^store: no scheduler can reach/);
  expect(() => connect({ store: undefined as never })).toThrow(/^store: /);
  expect(() => connect({ store: "sqlite:unused.db", token: "x" } as never)).toThrow(/token/);
});

it("reads CARILLON_SECRET_FILE, as a scheduler in a program does", async () => {
  const [file, secret] = [join(tempDir(), "secret"), "a secret that is long enough"];
  writeFileSync(file, `${secret}\r\n`);
  vi.stubEnv("CARILLON_SECRET_FILE", file);
  onTestFinished(() => void vi.unstubAllEnvs());
  const path = join(tempDir(), "carillon.db");
  const store = `sqlite:${path}`;
  const client = connect({ store });
  onTestFinished(() => client.close());
  await client.alerts.putDestination("hook", { type: "heartbeat", url: "http://127.0.0.1/unused", every: "1h" });
  // With no secret, the destination's key would have gone into a file.
  expect(existsSync(`${path}.key`)).toBe(false);

  vi.stubEnv("CARILLON_SECRET", secret);
  const both = /Both CARILLON_SECRET and CARILLON_SECRET_FILE/;
  expect(() => connect({ store })).toThrow(both);
  await expect(startScheduler({ store })).rejects.toThrow(both);
});
