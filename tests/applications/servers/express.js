import { startScheduler } from "carillon";
import { createHandler, toNodeHandler } from "carillon/http";
import compression from "compression";
import express from "express";
import { userOf } from "./login.js";

const scheduler = await startScheduler({ store: "memory:" });
const app = express();
// They come first, as they do in most applications, and so read the handler's bodies too.
app.use(compression(), express.json(), express.urlencoded());
app.get("/login", (_request, response) => response.send("Please log in"));

function requireLogin(request, response, next) {
  request.user = userOf(request.headers.cookie);
  if (request.user) next();
  else response.redirect("/login");
}

const handler = createHandler(scheduler, {
  basePath: "/ops",
  authenticate: (_request, { user }) => (user?.isStaff ? { name: user.email, role: "operator" } : null),
});
app.use("/ops", requireLogin, toNodeHandler(handler));

const server = app.listen(0, "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${server.address().port}.`));
