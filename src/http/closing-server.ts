/** Node's `server.close()` waits for every answer to end, and an event stream would keep it waiting for minutes. */
import type { ServerResponse } from "node:http";
import type { Server, Socket } from "node:net";
import { clearInterval, setInterval } from "../runtime/timers.js";

/** A server has no event for the start of its closing. */
const CHECK_EVERY = 250;

/** A server that is handed its connections never listens, and is not closing. */
const seenListening = new WeakSet<Server>();

/** Call it for every answer. It cuts off an event stream once its server closes, and the reader then connects again. */
export function endStreamWithServer(answer: Response, outgoing: ServerResponse): void {
  const server = (outgoing.socket as (Socket & { server?: Server }) | null)?.server;
  if (server?.listening) seenListening.add(server);
  if (!server || !seenListening.has(server) || outgoing.destroyed) return;
  if (answer.headers.get("content-type") !== "text/event-stream") return;
  const checking = setInterval(() => server.listening || outgoing.destroy(), CHECK_EVERY).unref();
  outgoing.once("close", () => clearInterval(checking));
}
