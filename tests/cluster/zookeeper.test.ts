import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, describe } from "vitest";
import { registerExecutor } from "../../src/registry/zookeeper/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { freePort } from "../support/process.js";
import { startZooKeeper, type ZooKeeperServer } from "../support/servers/index.js";
import { describeWith, freshUrl } from "../support/stores.js";
import { it, tickers } from "./kit.js";

const listen = "127.0.0.1:0";

describeWith(["zookeeper"], "a cluster on ZooKeeper", () => {
  let shared: ZooKeeperServer;
  beforeAll(async () => void (shared = await startZooKeeper()));
  afterAll(() => shared.stop());
  const ownRegistry = () => `${shared.url}/${crypto.randomUUID()}`;

  describe.concurrent("with executors", () => {
    it.beforeEach(async ({ c }) => void (c.store = await freshUrl("sqlite")));

    it("loses or recovers the runs of one that dies and restarts at once on its address", async ({ c, expect }) => {
      const registry = ownRegistry();
      const [a] = await Promise.all([c.node({ registry }), c.node({ registry })]);
      const options = { registry, listen: `127.0.0.1:${await freePort()}` };
      const first = await c.remoteExecutor(options);
      const [lost, recovered] = await a.runs.schedule("hang", [{}, { recover: true }]);
      await first.waitFor(/started[^]*started/);
      await first.kill();
      const second = await c.remoteExecutor(options);
      await expect.poll(() => a.runs.get(lost!.id)).toMatchObject({ state: "lost", attempt: 1 });
      await expect
        .poll(() => a.runs.get(recovered!.id))
        .toMatchObject({ result: "recovered", attempts: [{ state: "lost" }, { state: "succeeded" }] });
      expect(second.stdout.match(/started.*/g)).toEqual([`started ${recovered!.id} 2`]);
    });

    it("keeps its links while the ensemble is away, and finds them again after it lost its sessions", async (t) => {
      const { c } = t;
      const zookeeper = await c.server(startZooKeeper());
      const registry = zookeeper.url;
      const jobs = tickers(4);
      const a = await c.node({ registry });
      await c.executor("e", { registry, listen });
      await a.jobs.put(jobs);
      const held = await c.holdEveryShard(a);
      await zookeeper.crash();
      await c.keepFiring(jobs);
      await zookeeper.wipe();
      const b = await c.node({ registry });
      await c.linked(b, 2);
      await a.stop();
      await c.keepFiring(jobs);
      c.open("gate");
      await c.succeedOnce(b, held);
      await c.firedEachInstantOnce(b, jobs);
    });

    it("adopts the runs of one that is draining and has left the registry", async ({ c, expect }) => {
      const registry = ownRegistry();
      const a = await c.node({ registry });
      const executor = await c.executor("e", { registry, listen, drainTimeout: "10m" });
      const held = await c.holdEveryShard(a);
      void executor.stop();
      await expect.poll(() => a.executors.list()).toMatchObject([{ state: "draining" }]);
      await a.stop();
      const b = await c.node({ registry });
      await c.linked(b, 1);
      c.open("gate");
      await c.succeedOnce(b, held);
    });

    it("shows entries that cannot be reached or speak another protocol, and uses the others", async ({ c, expect }) => {
      const registry = ownRegistry();
      const a = await c.node({ registry });
      const closed = await c.proxy();
      closed.refuse();
      await c.executor("unreachable", { registry, listen, advertise: `127.0.0.1:${closed.port}` });
      const web = createServer((_request, response) => response.end("Hello")).listen(0, "127.0.0.1");
      await once(web, "listening");
      await c.server(Promise.resolve({ stop: async () => void web.close() }));
      const address = `127.0.0.1:${(web.address() as AddressInfo).port}`;
      const logger = createLogger({ level: "silent" });
      await c.server(
        Promise.resolve(registerExecutor({ url: registry, cluster: "default", pool: "default", address, logger })),
      );
      await c.executor("sound", { registry, listen });

      const unreachable = async () => {
        const listed = (await a.executors.list()).filter((executor) => executor.state === "unreachable");
        return Object.fromEntries(listed.map((executor) => [executor.address, executor.error]));
      };
      await expect
        .poll(unreachable)
        .toEqual({ [address]: expect.stringMatching(/protocol/), [`127.0.0.1:${closed.port}`]: expect.any(String) });
      const held = await c.holdEveryShard(a);
      c.open("gate");
      await c.succeedOnce(a, held);
      expect(new Set(c.starts.map((start) => start.by))).toEqual(new Set(["sound"]));
    });

    it("stays apart from another in the same ensemble and database", async ({ c, expect }) => {
      const registry = ownRegistry();
      const names = ["blue", "green"];
      const nodes = await Promise.all(names.map((cluster) => c.node({ registry, cluster })));
      const executors = await Promise.all(names.map((cluster) => c.executor(cluster, { registry, cluster, listen })));
      for (const [i, node] of nodes.entries()) {
        const { id } = await node.runs.schedule("work", {});
        await expect.poll(() => node.runs.get(id)).toMatchObject({ result: names[i] });
        await expect.poll(() => node.executors.list()).toMatchObject([{ id: executors[i]!.id }]);
      }
    });
  });
});
