import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { createLogger } from "../../src/runtime/logger.js";
import { Relay } from "../../src/scheduler/executors/relay.js";
import { checkOptions } from "../../src/node/options.js";
import { openStore } from "../../src/store/open.js";
import { mail } from "../../src/store/tables.js";

it("hears all that a node said before it left, so that no goodbye is missed", async () => {
  const store = await openStore(checkOptions({ store: "memory:" }));
  const { db } = store;
  const nodes = new Map([["b", true]]);
  const heard: string[] = [];
  const relay = new Relay({
    db,
    self: "a",
    logger: createLogger({ level: "silent" }),
    nodes: () => nodes,
    expectsMail: () => false,
    onAlive() {},
    onExecutor: () => {},
    onNode: (channel) => {
      nodes.delete("b");
      channel.listen({ message: (text) => heard.push(text), closed: () => heard.push("closed") });
    },
  });
  onTestFinished(() => relay.stop().then(() => store.close()));
  const said = [...Array.from({ length: 500 }, (_, i) => String(i)), "goodbye"];
  await db.insert(
    mail,
    ["open", ...said].map((body) => ({ recipient: "a", sender: "b", link: "l", body })),
  );
  await expect.poll(() => heard.at(-1)).toBe("closed");
  expect(heard).toEqual([...said, "closed"]);
});

it("carries a long message in rows that any database takes", async () => {
  const store = await openStore(checkOptions({ store: "memory:" }));
  const { db } = store;
  const said = ["a" + "🔔".repeat(400_000), "short"];
  const heard: string[] = [];
  const common = { db, logger: createLogger({ level: "silent" }), expectsMail: () => false, onAlive() {} };
  const sender = new Relay({
    ...common,
    self: "a",
    nodes: () => new Map([["b", true]]),
    onExecutor: (channel) => said.forEach((text) => channel.send(text)),
    onNode: undefined,
  });
  const lengths = async () => (await db.all<any>(sql`SELECT body FROM {mail}`)).map(({ body }) => body.length);
  await expect.poll(lengths).toContain("short".length);
  expect(Math.max(...(await lengths()))).toBeLessThan(300_000);
  const receiver = new Relay({
    ...common,
    self: "b",
    nodes: () => new Map([["a", false]]),
    onExecutor() {},
    onNode: (channel) => channel.listen({ message: (text) => heard.push(text), closed() {} }),
  });
  onTestFinished(() => Promise.all([sender.stop(), receiver.stop()]).then(() => store.close()));
  await expect.poll(() => heard).toHaveLength(2);
  expect(heard).toEqual(said);
});
