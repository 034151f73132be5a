import type { Hono } from "hono";
import type { Guarded } from "../api.js";
import { API_ROOT, EVENTS_PATH, OPERATION_HEADER, PRIVATE } from "../wire.js";
import type { Feed } from "./feed.js";
import { EventStream } from "./stream.js";

const HEADERS = {
  "content-type": "text/event-stream",
  [OPERATION_HEADER]: "events",
  // Without these, nginx and an application's compression hold events back until their buffers are full.
  "x-accel-buffering": "no",
  "cache-control": `${PRIVATE["cache-control"]}, no-transform`,
};

export function serveEvents(app: Hono<Guarded>, feed: Feed): void {
  app.get(API_ROOT + EVENTS_PATH, (c) => {
    // Nobody would ever read or cancel these streams.
    if (c.req.method === "HEAD" || c.env.signal().aborted) return c.body(null, 200, HEADERS);

    const stream: EventStream = new EventStream(c.get("actor"), () => feed.unsubscribe(stream));
    feed.subscribe(stream);
    stream.start();
    // When the reader leaves, some servers cancel the body and others only abort the request.
    c.env.signal().addEventListener("abort", () => stream.close());
    return c.body(stream.body, 200, HEADERS);
  });
}
