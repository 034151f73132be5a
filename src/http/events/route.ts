import type { Hono } from "hono";
import type { Guarded } from "../api.js";
import { API_ROOT, EVENTS_PATH, OPERATION_HEADER } from "../wire.js";
import type { Feed } from "./feed.js";
import { EventStream } from "./stream.js";

export function serveEvents(app: Hono<Guarded>, feed: Feed): void {
  app.get(API_ROOT + EVENTS_PATH, (c) => {
    // Without the last header, nginx holds events back until its buffer is full.
    const headers = { "content-type": "text/event-stream", [OPERATION_HEADER]: "events", "x-accel-buffering": "no" };
    // Nobody would ever read or cancel these streams.
    if (c.req.method === "HEAD" || c.env.signal().aborted) return c.body(null, 200, headers);

    const stream: EventStream = new EventStream(c.get("actor"), () => feed.unsubscribe(stream));
    feed.subscribe(stream);
    stream.start();
    // When the reader leaves, some servers cancel the body and others only abort the request.
    c.env.signal().addEventListener("abort", () => stream.close());
    return c.body(stream.body, 200, headers);
  });
}
