import { pipe } from "../../src/link/pipe.js";
import type { SchedulerNode } from "../../src/node/node.js";

/** An executor of the task "remote" that grants claims and keeps its dispatches, and whose results the test gives. */
export function scriptedExecutor(
  node: SchedulerNode,
  { id = "scripted", pool = "default", window = 1, concurrency = 100 } = {},
) {
  const [nodeEnd, own] = pipe();
  const send = (message: object) => own.send(JSON.stringify(message));
  const dispatches: any[] = [];
  const heard = new Set<string>();
  const awaited: ((reply: any) => void)[] = [];
  own.listen({
    message(text) {
      const { type, serial, runs, shard: _shard, fence: _fence, ...reply } = JSON.parse(text);
      heard.add(type);
      if (type === "answer") awaited[serial]!(reply);
      if (type === "claim") send({ type: "claimed", serial, holding: [], refused: [] });
      if (type === "run") dispatches.push(...runs);
    },
    closed() {},
  });
  node.fleet.attach(nodeEnd);
  send({ type: "executor", id, pool, label: id, tasks: ["remote"], concurrency });
  const grant = (room: number, shards?: number) => send({ type: "credit", window: room, others: 0, shards });
  grant(window);
  const report = ({ id: runId, shard, fence }: any, facts: object = {}) =>
    send({ type: "results", results: [{ id: runId, shard, fence, outcome: "succeeded", ranFor: 0, ...facts }] });
  const update = ({ id: runId, shard, fence }: any, facts: object) =>
    send({ type: "updates", updates: [{ id: runId, shard, fence, ranFor: 0, ...facts }] });
  const ask = ({ id: runId, shard, fence }: any, question: object) =>
    new Promise<any>((resolve) =>
      send({ type: "ask", id: runId, shard, fence, serial: awaited.push(resolve) - 1, ...question }),
    );
  return { ask, dispatches, die: () => own.close("killed"), grant, heard, report, send, update };
}
