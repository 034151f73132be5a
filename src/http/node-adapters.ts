/** Serve a handler from the frameworks that work with Node's own requests and responses. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { ReadableStream } from "node:stream/web";
import { getRequestListener } from "@hono/node-server";
import { CarillonError, messageOf } from "../model/errors.js";
import { createLogger } from "../runtime/logger.js";
import { endStreamWithServer } from "./closing-server.js";

type Answer<Context> = (request: Request, context: Context) => Promise<Response>;

/** With what Express adds. */
type NodeRequest = IncomingMessage & { originalUrl?: string };

/** What a body parser leaves on the framework's request. */
interface Parsed {
  body?: unknown;
  rawBody?: unknown;
}

function alreadyParsed(fault: string, remedy: string): CarillonError {
  const message = `the application has already parsed the request's body, ${fault}; ${remedy}`;
  return new CarillonError("invalid", `${message}, or mount the handler before the body parser`);
}

function refuseRounded(_key: string, value: unknown): unknown {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  throw alreadyParsed("and may have rounded a large number in it", "write that number in quotes");
}

/** The body, even if a parser of the application has read it first. */
async function* bytesOf(request: IncomingMessage, parsed: Parsed): AsyncGenerator<Uint8Array> {
  const body = parsed.rawBody ?? parsed.body;
  if (!request.readableDidRead) yield* request.iterator({ destroyOnReturn: false });
  else if (typeof body === "string" || body instanceof Uint8Array) yield Buffer.from(body);
  else if (body !== undefined && request.headers["content-type"]?.includes("json"))
    yield Buffer.from(JSON.stringify(body, refuseRounded));
  else throw alreadyParsed("and not as JSON", 'send "Content-Type: application/json"');
}

/**
 * Rejects, with nothing sent, if the handler does. `context` is the framework's request, and `onAnswer` is called just
 * before the handler's answer is sent.
 */
async function serve<Context extends object>(
  handler: Answer<Context>,
  [incoming, outgoing]: [NodeRequest, ServerResponse],
  context: Context,
  onAnswer?: () => void,
): Promise<void> {
  const answer = async ({ url, method, headers, signal }: Request): Promise<Response> => {
    // Express takes the path that it mounts something under out of `url`.
    const whole = incoming.originalUrl?.startsWith("/") ? new URL(url).origin + incoming.originalUrl : url;
    const body = method === "GET" || method === "HEAD" ? null : ReadableStream.from(bytesOf(incoming, context));
    const response = await handler(new Request(whole, { method, headers, signal, body, duplex: "half" }), context);
    endStreamWithServer(response, outgoing);
    onAnswer?.();
    return response;
  };
  let failure: { error: unknown } | undefined;
  const errorHandler = (error: unknown): void => void (failure = { error });
  await getRequestListener(answer, { overrideGlobalObjects: false, errorHandler })(incoming, outgoing);
  if (failure) throw failure.error;
}

/** For Express, NestJS on Express, and `node:http`. `authenticate` gets the framework's request as its context. */
export function toNodeHandler<Incoming extends IncomingMessage>(
  handler: Answer<Incoming>,
): (request: IncomingMessage, response: ServerResponse, next?: (error: unknown) => void) => void {
  return (request, response, next) => {
    if (typeof response?.writeHead !== "function")
      throw new CarillonError("invalid", "toNodeHandler needs Node's own response; on Fastify use toFastifyHandler");
    const report = (error: unknown): void => {
      createLogger({ level: "error" }).error({}, `Could not answer a request: ${messageOf(error)}`);
      response.writeHead(500).end();
    };
    serve(handler, [request, response], request as Incoming).catch(next ?? report);
  };
}

/** The little that is used of Fastify, whose own types are not imported because it is optional. */
interface FastifyScope {
  removeAllContentTypeParsers(): void;
  addContentTypeParser(type: string, parse: (request: never, body: never, done: (error: null) => void) => void): void;
  all(path: string, route: (request: never, reply: never) => Promise<void>): unknown;
}

interface FastifyReply {
  raw: ServerResponse;
  hijack(): unknown;
}

/** For a route that the application declares itself, as in a controller of NestJS on Fastify. */
export function toFastifyHandler<Incoming extends { raw: IncomingMessage }>(
  handler: Answer<Incoming>,
): (request: Incoming, reply: FastifyReply) => Promise<void> {
  return (request, reply) => serve(handler, [request.raw, reply.raw], request, () => reply.hijack());
}

/** For Fastify. The application's hooks run first, and `authenticate` gets Fastify's request. */
export function toFastifyPlugin<Incoming extends { raw: IncomingMessage }>(
  handler: Answer<Incoming>,
): (scope: object) => Promise<void> {
  const route = toFastifyHandler(handler);
  return async (given) => {
    const scope = given as FastifyScope;
    // The handler reads bodies itself, within its own limits. This holds only for the plugin's routes.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser("*", (_request, _body, done) => done(null));
    scope.all("/", route);
    scope.all("/*", route);
  };
}
