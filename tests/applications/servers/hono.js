import { serve } from "@hono/node-server";
import { startScheduler } from "carillon";
import { createHandler } from "carillon/http";
import { Hono } from "hono";
import { userOf } from "./login.js";

const scheduler = await startScheduler({ store: "memory:" });
const app = new Hono();
app.use((c, next) => {
  c.set("user", userOf(c.req.header("cookie")));
  return next();
});

const handler = createHandler(scheduler, {
  basePath: "/ops",
  authenticate: (_request, { var: { user } }) => (user?.isStaff ? { name: user.email, role: "operator" } : null),
});
app.all("/ops/*", (c) => handler(c.req.raw, c));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) =>
  console.log(`Listening on http://127.0.0.1:${port}.`),
);
