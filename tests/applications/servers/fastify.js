import { connect } from "carillon";
import { createHandler, toFastifyPlugin } from "carillon/http";
import Fastify from "fastify";
import { userOf } from "./login.js";

const scheduler = connect({ store: "sqlite:fastify.db" });
const app = Fastify();
app.decorateRequest("user", null);
app.addHook("preHandler", async (request) => {
  request.user = userOf(request.headers.cookie);
});

const handler = createHandler(scheduler, {
  basePath: "/ops",
  authenticate: (_request, { user }) => (user?.isStaff ? { name: user.email, role: "operator" } : null),
});
await app.register(toFastifyPlugin(handler), { prefix: "/ops" });

console.log(`Listening on ${await app.listen({ host: "127.0.0.1", port: 0 })}.`);
