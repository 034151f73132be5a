import fc from "fast-check";
import { expect, test } from "vitest";
import { DepartedLimits } from "../../src/executor/departed-limits.js";
import { divideLimits, NodeLimit } from "../../src/executor/limits.js";

/** Nodes that hear of their limits late, and send all that the limit they know allows. */
function simulate(concurrency: number) {
  const nodes: any[] = [];
  let now = 0;
  const divide = () => {
    divideLimits(nodes, concurrency, 0, now);
    for (const node of nodes) node.toNode.push({ ...node.limit });
  };
  const report = (node: any) =>
    node.toExecutor.push({ serial: node.known.serial, inDoubt: node.sent, full: node.busy });
  const steps = {
    join() {
      const known = { value: 0, serial: 0 };
      nodes.push({
        limit: new NodeLimit(),
        claimedShards: 1,
        outstanding: 0,
        known,
        sent: 0,
        toNode: [],
        toExecutor: [],
      });
    },
    tick: () => ((now += 300), divide()),
    toggle: (node: any) => (node.busy = !node.busy),
    hear(node: any) {
      node.known = node.toNode.shift() ?? node.known;
      if (node.busy) node.sent = Math.max(node.sent, node.known.value);
      report(node);
    },
    finish: (node: any) => ((node.sent = Math.floor(node.sent / 2)), report(node)),
    confirm(node: any) {
      if (node.toExecutor.length > 0) node.limit.confirm(node.toExecutor.shift(), now);
      divide();
    },
  };
  const settle = () => {
    steps.tick();
    for (const node of nodes) {
      while (node.toNode.length > 0) steps.hear(node);
      node.sent = 0;
      report(node);
      for (const usage of node.toExecutor.splice(0)) node.limit.confirm(usage, now);
    }
  };
  steps.join();
  return { nodes, steps, settle };
}

test("however late messages are, the nodes never have more than twice the concurrency in doubt", () => {
  const step = fc.constantFrom("join", "tick", "toggle", "hear", "hear", "hear", "finish", "confirm", "confirm");
  const property = fc.property(
    fc.integer({ min: 1, max: 12 }),
    fc.array(fc.tuple(step, fc.nat(3)), { minLength: 50, maxLength: 200 }),
    (concurrency, script) => {
      const { nodes, steps } = simulate(concurrency);
      for (const [name, which] of script) {
        steps[name](nodes[which % nodes.length]);
        const mayHave = nodes.reduce((sum, { sent, known }) => sum + Math.max(sent, known.value), 0);
        expect(mayHave).toBeLessThanOrEqual(2 * concurrency);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a node that is the only busy one gets more than the whole concurrency", () => {
  const { nodes, steps, settle } = simulate(100);
  for (let i = 0; i < 3; i++) steps.join();
  for (let i = 0; i < 3; i++) settle();
  expect(nodes.map(({ limit }) => limit.value)).toEqual([50, 50, 50, 50]);
  nodes[2].busy = true;
  for (let i = 0; i < 3; i++) settle();
  expect(nodes.map(({ limit }) => limit.value)).toEqual([25, 25, 125, 25]);
});

test("more busy nodes than there are dispatches to divide take turns", () => {
  const { nodes, steps, settle } = simulate(1);
  for (let i = 0; i < 4; i++) steps.join();
  const served = new Set();
  for (const node of nodes) node.busy = true;
  for (let i = 0; i < 20; i++) {
    settle();
    for (const node of nodes) if (node.known.value > 0) served.add(node);
  }
  expect(served.size).toBe(5);
});

test("a frozen node that has lost its shards holds nothing back", () => {
  const { nodes, steps } = simulate(10);
  steps.tick();
  steps.join();
  steps.tick();
  expect(nodes.map(({ limit }) => limit.value)).toEqual([10, 0]);
  nodes[0].claimedShards = 0;
  steps.tick();
  expect(nodes.map(({ limit }) => limit.value)).toEqual([0, 20]);
});

test("the part of a node that has gone is held until its shards are claimed, or for 20 s", () => {
  const shard: any = {};
  const store = new Map([[0, shard]]);
  const links: any[] = [{ shards: store }];
  const departed = new DepartedLimits();
  const leave = () => departed.add({ reserved: 7 } as NodeLimit, [shard], store, 0);

  leave();
  expect(departed.total([{ shards: new Map() } as any], 0)).toBe(0);
  expect([19_999, 20_000].map((now) => departed.total(links, now))).toEqual([7, 0]);
  leave();
  shard.link = links[0];
  departed.passOnClaimed();
  expect(departed.total(links, 1)).toBe(0);
});

test("the part of a node that links again goes to no other until it has said what it has in doubt", () => {
  const [back, busy] = [0, 1].map((): any => ({ limit: new NodeLimit(), claimedShards: 1, outstanding: 0 }));
  busy.limit.set(10);
  busy.limit.fullAt = 0;
  const departed = new DepartedLimits();
  departed.add({ reserved: 30 } as NodeLimit, [{ link: back } as any], undefined, 0);
  const busyLimitAfter = (serial: number, inDoubt: number) => {
    back.limit.confirm({ serial, inDoubt, full: false }, 0);
    divideLimits([busy, back], 20, departed.total([], 0), 0);
    return busy.limit.value;
  };
  departed.passOnClaimed();
  // The first answer was sent before the claim.
  expect(busyLimitAfter(0, 0)).toBe(10);
  expect(busyLimitAfter(back.limit.serial, 25)).toBe(15);
  expect(busyLimitAfter(back.limit.serial, 0)).toBe(30);
});
