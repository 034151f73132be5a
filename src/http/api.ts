/** Everything that needs a token. */
import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { CarillonError, messageOf } from "../model/errors.js";
import { LIMITS } from "../model/limits.js";
import { admit, invoke } from "../operations/calls/invoke.js";
import type { Actor, Services } from "../operations/calls/operation.js";
import { listOperations } from "../operations/index.js";
import { authenticate } from "../operations/security/authenticate.js";
import type { Logger } from "../runtime/logger.js";
import { continueTrace } from "../runtime/trace.js";
import { readBody } from "./body.js";
import { mergeInput } from "./input.js";
import { stringifyInPieces } from "./large-json.js";
import { createOpenApi } from "./openapi.js";
import { IN_QUERY } from "./paths.js";
import { API_ROOT, errorBody, OPERATION_HEADER, routeOf, STATUS_OF } from "./wire.js";

export interface Guarded {
  Bindings: HttpBindings;
  Variables: { actor: Actor };
}

export function refusal(c: Context, error: CarillonError): Response {
  if (error.code === "unauthorized") c.header("www-authenticate", 'Bearer realm="carillon"');
  return c.json(errorBody(error), STATUS_OF[error.code]);
}

export function answerErrors(logger: Logger): (error: Error, c: Context) => Response {
  return (error, c) => {
    if (error instanceof CarillonError) return refusal(c, error);
    logger.error({ stack: error.stack }, `Could not answer ${c.req.method} ${c.req.path}: ${messageOf(error)}`);
    return refusal(c, new CarillonError("internal", "the scheduler failed unexpectedly; its log has the cause"));
  };
}

function secretOf(c: Context): string {
  const secret = /^Bearer +(\S+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
  if (secret !== undefined) return secret;
  throw new CarillonError("unauthorized", 'this needs a token, in the header "Authorization: Bearer TOKEN"');
}

/** No route of this app, present or added later, is reached without a valid token. */
export function createGuardedApp(services: Services, logger: Logger): Hono<Guarded> {
  const app = new Hono<Guarded>();
  app.onError(answerErrors(logger));
  app.notFound((c) => refusal(c, new CarillonError("not-found", `there is no route ${c.req.method} ${c.req.path}`)));
  app.use(async (c, next) => {
    c.header("cache-control", "no-store");
    c.header("x-content-type-options", "nosniff");
    c.set("actor", await authenticate(services, secretOf(c)));
    await next();
  });

  let document: object | undefined;
  app.get(`${API_ROOT}/openapi.json`, (c) => c.json((document ??= createOpenApi())));

  // The first route that fits wins, so fixed words go before fields: /tokens/self before /tokens/:id.
  const routes = listOperations()
    .map((entry) => ({ ...entry, ...routeOf(entry.operation) }))
    .sort((a, b) => a.pathFields.length - b.pathFields.length);
  for (const { name, operation, method, path, hasBody } of routes) {
    app.on(method, API_ROOT + path, async (c) => {
      const actor = c.get("actor");
      c.header(OPERATION_HEADER, name);
      admit(actor, name, operation);
      const limit = operation.role === "viewer" || !hasBody ? LIMITS.readBody : LIMITS.body;
      // A DELETE's body is read too: to ignore `{"force": false}` or a filter there would be dangerous.
      const body = method === "GET" ? {} : await readBody(c.env.incoming, limit);
      const query = c.req.queries();
      const inPath = Object.entries<string>(c.req.param())
        .filter(([key, text]) => !(text === IN_QUERY && key in query))
        .map(([key, text]): [string, string[]] => [key, [text]]);
      const input = mergeInput(operation.input, [Object.fromEntries(inPath), query], body);
      const call = (): Promise<unknown> => invoke(services, { name, operation, input, actor });
      const output = await continueTrace(c.req.header("traceparent"), call);
      return c.body(stringifyInPieces(output), 200, { "content-type": "application/json" });
    });
  }
  return app;
}
