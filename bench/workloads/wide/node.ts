import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type Api, connect, startScheduler } from "carillon";
import { createHandler, toNodeHandler } from "carillon/http";
import { type Cluster, SECRET, TOKEN } from "../../harness/cluster.js";
import type { Setting } from "../../harness/contender.js";
import type { Way } from "./case.js";

/** A client of a handler that is mounted in this process. */
async function mount(source: Api, { defer }: Setting): Promise<Api> {
  const handler = createHandler(source, { authenticate: () => ({ name: "bench", role: "admin" }) });
  const server = createServer(toNodeHandler(handler));
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(async () => server.close().closeAllConnections());
  return connect({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, token: TOKEN });
}

/** Starts a node, and gives its URL and the client that this way calls it through. */
export async function startNodeFor(
  way: Way,
  store: string,
  cluster: Cluster,
  setting: Setting,
): Promise<{ url: string; client: Api }> {
  if (way === "library" || way === "handler") {
    const scheduler = await startScheduler({ store, listen: "127.0.0.1:0", secret: SECRET });
    setting.defer(() => scheduler.stop());
    return { url: scheduler.url!, client: way === "handler" ? await mount(scheduler, setting) : scheduler };
  }
  const node = await cluster.startScheduler(store);
  if (way !== "store") return node;
  const client = connect({ store });
  setting.defer(() => client.close());
  return { url: node.url, client };
}
