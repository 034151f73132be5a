import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { ClusterEvent } from "../../model/cluster-events.js";
import { APPLICATION } from "../../operations/calls/operation.js";
import type { DirectAccess } from "../../operations/direct.js";
import { createLogger } from "../../runtime/logger.js";
import { Feed } from "./feed.js";
import { MOST_PER_READ } from "./sources.js";

/** The event stream for a client straight on the store, which reads them as a node does for its own streams. */
export async function* followStore(
  access: DirectAccess,
  signal?: AbortSignal,
): AsyncGenerator<ClusterEvent, void, undefined> {
  const stream = new Readable({ objectMode: true, read() {}, signal });
  const end = (reason: Error): void => void stream.destroy(reason);
  const onClose = (): void => end(access.closed.reason as Error);
  let isBehind = false;
  const send = (events: ClusterEvent[]): void => {
    if (stream.readableLength > MOST_PER_READ) return void (isBehind ||= events.length > 0);
    if (isBehind) stream.push({ type: "lagged" } satisfies ClusterEvent);
    isBehind = false;
    for (const event of events) stream.push(event);
  };
  const ended = finished(stream).catch(() => {});
  access.closed.addEventListener("abort", onClose);
  access
    .use(async (services) => {
      const feed = new Feed(services, createLogger({ level: "warn" }));
      feed.subscribe({ actor: APPLICATION, send, end });
      await ended;
      await feed.stop();
    })
    .catch(end);
  try {
    yield* stream;
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    access.closed.removeEventListener("abort", onClose);
  }
}
