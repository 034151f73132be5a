import { expect, it } from "vitest";
import { Events } from "../../src/model/events.js";
import { createLogger } from "../../src/runtime/logger.js";
import { Fleet, type FleetListener } from "../../src/scheduler/executors/fleet.js";

/** A node that has just started. Each call watches an executor that only a stored run names, and gives the verdict. */
function newNode(recordedLost = false) {
  const fleet = new Fleet({
    greeting: { type: "node", id: "node", store: "store" },
    logger: createLogger({ level: "silent" }),
    events: new Events(() => {}),
    onIntroduced() {},
    onLinksChanged() {},
    onEnded() {},
  });
  fleet.peer("executor").recordedLost = recordedLost;
  return (watched: number, heldByAnother = false) => {
    let verdict = "alive";
    fleet.listener = { died: () => (verdict = "dead") } as Partial<FleetListener> as FleetListener;
    fleet.peer("executor").outstanding = 1;
    fleet.watch(watched, new Set(heldByAnother ? ["executor"] : []));
    return verdict;
  };
}

it("gives executors 15 s to find a new node", () => {
  const watch = newNode();
  expect([watch(14_900), watch(100)]).toEqual(["alive", "dead"]);
});

it("takes an executor for dead 5 s after the last node has vouched for it", () => {
  const watch = newNode();
  expect([watch(60_000, true), watch(4900), watch(100)]).toEqual(["alive", "alive", "dead"]);
});

it("counts those 5 s again after each gap in the store, but not the 15", () => {
  const watch = newNode();
  expect([watch(14_000), watch(0), watch(4900), watch(100)]).toEqual(["alive", "alive", "alive", "dead"]);
});

it("waits only a second for one that a node has given up already, unless another has it again", () => {
  const [gone, back] = [newNode(true), newNode(true)];
  expect([gone(900), gone(100)]).toEqual(["alive", "dead"]);
  expect([back(300, true), back(14_000)]).toEqual(["alive", "alive"]);
});
