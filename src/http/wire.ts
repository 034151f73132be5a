/** What the server and the client agree on. */
import type { ErrorCode } from "../model/errors.js";
import type { AnyOperation } from "../operations/operation.js";

export const API_ROOT = "/api/v1";

/** Marks the answer of a route that exists, so that "no such job" is never confused with "no such route". */
export const OPERATION_HEADER = "carillon-operation";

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

export interface Route {
  method: string;
  /** Below the API's root, with `:name` for a field. */
  path: string;
  pathFields: string[];
  /** Whether the other fields go in a JSON body, or else in the query. */
  hasBody: boolean;
}

export const PATH_FIELD = /:(\w+)/g;

export function routeOf({ route }: Pick<AnyOperation, "route">): Route {
  const [method, path] = route.split(" ") as [string, string];
  const pathFields = [...path.matchAll(PATH_FIELD)].map((match) => match[1]!);
  return { method, path, pathFields, hasBody: method === "POST" || method === "PUT" };
}
