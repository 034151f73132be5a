/** What the server and the client agree on. */
import { z } from "zod";
import { CarillonError, type ErrorCode } from "../model/errors.js";
import type { AnyOperation } from "../operations/calls/operation.js";
import { PATH_FIELD } from "./paths.js";

export const API_ROOT = "/api/v1";
export const EVENTS_PATH = "/events";
/** Milliseconds between an event stream's signs of life. */
export const KEEP_ALIVE_EVERY = 15_000;

/** Marks the answer of a route that exists, so that "no such job" is never confused with "no such route". */
export const OPERATION_HEADER = "carillon-operation";

/** The headers of every answer that depends on who asks. */
export const PRIVATE = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

export const STATUS_OF = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  "not-found": 404,
  conflict: 409,
  "too-large": 413,
  internal: 500,
  unavailable: 503,
} as const satisfies Record<ErrorCode, number>;

export const errorBodySchema = z.object({
  error: z.object({
    code: z.enum(Object.keys(STATUS_OF) as ErrorCode[]),
    message: z.string(),
    issues: z.array(z.object({ path: z.array(z.union([z.string(), z.number()])), message: z.string() })),
  }),
});

export function errorBody({ code, message, issues }: CarillonError): z.output<typeof errorBodySchema> {
  return { error: { code, message, issues } };
}

export function refusal(error: CarillonError): Response {
  const challenge = error.code === "unauthorized" && { "www-authenticate": 'Bearer realm="carillon"' };
  return Response.json(errorBody(error), { status: STATUS_OF[error.code], headers: { ...PRIVATE, ...challenge } });
}

/** The error that a body tells of, if it has an error's shape. */
export function errorIn(body: unknown): CarillonError | undefined {
  const error = errorBodySchema.safeParse(body).data?.error;
  return error && new CarillonError(error.code, error.message, error.issues);
}

export interface HttpRoute {
  method: string;
  /** Below the API's root, with `:name` for a field. */
  path: string;
  pathFields: string[];
  /** Whether the other fields go in a JSON body, or else in the query. */
  hasBody: boolean;
}

export function routeOf({ route }: Pick<AnyOperation, "route">): HttpRoute {
  const [method, path] = route.split(" ") as [string, string];
  const pathFields = [...path.matchAll(PATH_FIELD)].map((match) => match[1]!);
  return { method, path, pathFields, hasBody: method === "POST" || method === "PUT" };
}
