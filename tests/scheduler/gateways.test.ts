import { expect, it } from "vitest";
import { Events } from "../../src/model/events.js";
import { newExecutorId } from "../../src/model/ids.js";
import { createLogger } from "../../src/runtime/logger.js";
import { Fleet } from "../../src/scheduler/executors/fleet.js";

it("waits two minutes for an executor behind a gateway, and five seconds for any other", () => {
  const fleet = new Fleet({
    greeting: { type: "node", id: "node", store: "store" },
    logger: createLogger({ level: "silent" }),
    events: new Events(() => {}),
    onIntroduced: () => {},
    onLinksChanged: () => {},
    onEnded: () => {},
  });
  const diedAfter = {};
  let seconds = 0;
  fleet.listener = { died: ({ host }) => (diedAfter[host] ??= seconds) } as never;
  for (const id of [newExecutorId("plain"), newExecutorId("fronted", { isBehindGateway: true })]) {
    Object.assign(fleet.peer(id), { everLinked: true, outstanding: 1 });
  }
  while (++seconds < 200) fleet.watch(1000, new Set());
  expect(diedAfter).toEqual({ plain: 5, fronted: 120 });
});
