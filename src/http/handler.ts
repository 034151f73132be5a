/** The dashboard and the API as one function, for an application to serve behind its own login. */
import { z } from "zod";
import { CarillonError, messageOf } from "../model/errors.js";
import { nameSchema } from "../model/fields.js";
import { validate } from "../model/validate.js";
import type { Api } from "../operations/api.js";
import { type Actor, type Role, ROLES } from "../operations/calls/operation.js";
import { bearerOf } from "./callers.js";
import { dashboardAsset, dashboardPage } from "./dashboard.js";
import { mountPointOf } from "./mount-point.js";
import { requireSameOrigin } from "./same-origin.js";
import { API_ROOT, refusal } from "./wire.js";

export interface Person {
  /** What the audit log calls them. */
  name: string;
  role: Role;
  /** The only job groups that they may see or touch; all if left out. */
  groups?: readonly string[] | undefined;
  /** With `groups`, the only pools in which they may start work; those that their groups' jobs use if left out. */
  pools?: readonly string[] | undefined;
}

type Verdict = Person | Response | null | undefined;

export interface HandlerOptions<Context = unknown> {
  /** The path that the application serves it under, such as `/ops`; the root if left out. */
  basePath?: string | undefined;
  /**
   * Says who is asking. Null lets nobody in, and a `Response`, such as a redirect to the application's login, is sent as
   * it is. `context` is the handler's second argument. If this is left out, everyone needs a token.
   */
  authenticate?: ((request: Request, context: Context) => Verdict | Promise<Verdict>) | undefined;
  /** Also lets in the holders of Carillon's tokens, where `authenticate` gives no person. */
  acceptTokens?: boolean | undefined;
}

export type Handler<Context = unknown> = (
  request: Request,
  ...context: undefined extends Context ? [context?: Context] : [context: Context]
) => Promise<Response>;

const optionsSchema = z.strictObject({
  basePath: z
    .string()
    .regex(/^(\/[\p{L}\p{N}_.~@+-]+)*\/?$/u, "must be a path such as /ops, with no host, query or wildcard")
    .transform((path) => new URL(path, "http://host").pathname.replace(/\/$/, ""))
    .default(""),
  authenticate: z.custom((value) => typeof value === "function", "must be a function").optional(),
  acceptTokens: z.boolean().default(false),
});

// Strict, since a misspelt `groups` would open every group.
const personSchema = z
  .strictObject({
    name: nameSchema,
    role: z.enum(ROLES),
    groups: z.array(nameSchema).optional(),
    pools: z.array(nameSchema).optional(),
  })
  .refine(({ groups, pools }) => groups || !pools, { path: ["pools"], message: "goes only with groups" });

function actorOf(verdict: Exclude<Verdict, Response>): Actor | undefined {
  if (!verdict) return undefined;
  try {
    const actor = validate(personSchema, verdict);
    return actor.groups?.length === 0 ? undefined : actor;
  } catch (error) {
    throw new CarillonError("invalid", `authenticate must give { name, role, groups } or null: ${messageOf(error)}`);
  }
}

/** What `authenticate` throws is left to the application's framework, some of which redirect in that way. */
export function createHandler<Context = unknown>(source: Api, options: HandlerOptions<Context> = {}): Handler<Context> {
  const point = mountPointOf(source);
  const { basePath, acceptTokens } = validate(optionsSchema, options);
  const { authenticate } = options;

  async function answerPage(request: Request, verdict: Verdict): Promise<Response> {
    if (verdict instanceof Response) return verdict;
    // Next.js redirects /ops/ to /ops, so the page must work without the slash.
    const [, lastSegment] = /([^/]*)$/.exec(new URL(request.url).pathname)!;
    const page = await dashboardPage({ by: authenticate ? "application" : "token" }, lastSegment);
    return authenticate && !actorOf(verdict) ? new Response(page.body, { status: 401, headers: page.headers }) : page;
  }

  async function answerApi(request: Request, path: string, verdict: Verdict): Promise<Response> {
    const person = verdict instanceof Response ? undefined : actorOf(verdict);
    if (authenticate && !person && !(acceptTokens && bearerOf(request))) {
      if (verdict instanceof Response) return verdict;
      return refusal(
        new CarillonError("unauthorized", "you are not signed in to the application, or may not use this"),
      );
    }
    if (!path.startsWith(`${API_ROOT}/`)) {
      const hint = `basePath is "${basePath || "/"}", and must be the whole path that the handler is mounted under`;
      return refusal(new CarillonError("not-found", `there is no route ${request.method} ${basePath}${path}; ${hint}`));
    }
    try {
      if (person) requireSameOrigin(request);
      return await point.answer({ request, path, person });
    } catch (error) {
      if (!(error instanceof CarillonError)) throw error;
      // A token has not been checked yet, and the cause may name the database's host and user.
      return refusal(person ? error : new CarillonError("unavailable", "cannot reach the database"));
    }
  }

  async function answer(request: Request, context: Context): Promise<Response> {
    const { pathname } = new URL(request.url);
    if (!`${pathname}/`.startsWith(`${basePath}/`))
      return refusal(new CarillonError("not-found", `${pathname} is not under the handler's basePath, ${basePath}`));
    // Next.js with `trailingSlash` adds a slash to every path.
    const path = pathname.slice(basePath.length).replace(/\/$/, "");
    const reads = request.method === "GET" || request.method === "HEAD";
    if (reads && path.startsWith("/assets/")) return dashboardAsset(path.slice("/assets/".length));
    const verdict = await authenticate?.(request, context);
    return reads && path === "" ? answerPage(request, verdict) : answerApi(request, path, verdict);
  }

  return (request, ...[context]) => {
    if (typeof request?.headers?.get === "function") return answer(request, context as Context);
    // Thrown at once, since Express 4 leaves a rejection unhandled, which ends the process.
    const remedy = "wrap it in toNodeHandler or toFastifyPlugin, or in Hono give it c.req.raw";
    throw new CarillonError("invalid", `the handler takes a standard Request; ${remedy}`);
  };
}
