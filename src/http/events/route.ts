import { finished } from "node:stream";
import type { Hono } from "hono";
import type { Guarded } from "../api.js";
import { API_ROOT, EVENTS_PATH, OPERATION_HEADER } from "../wire.js";
import type { Feed } from "./feed.js";
import { EventStream } from "./stream.js";

export function serveEvents(app: Hono<Guarded>, feed: Feed): void {
  app.get(API_ROOT + EVENTS_PATH, (c) => {
    const stream = new EventStream(c.get("actor"));
    feed.subscribe(stream);
    stream.start();
    // Also called if the reader left while its token was being checked.
    finished(c.env.outgoing, () => {
      feed.unsubscribe(stream);
      stream.close();
    });
    // Without the last header, nginx holds events back until its buffer is full.
    const headers = { "content-type": "text/event-stream", [OPERATION_HEADER]: "events", "x-accel-buffering": "no" };
    return c.body(stream.body, 200, headers);
  });
}
