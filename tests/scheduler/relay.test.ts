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
    awaitsExecutor: () => false,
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
