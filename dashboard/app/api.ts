import { pathAndQuery } from "../../src/http/paths.js";
import type { CarillonError, ErrorCode, Issue } from "../../src/model/errors.js";
import { type Input, MODEL, type Name, type Output } from "./model.js";
import { signOut, token } from "./token.js";
import { t } from "./words.js";

export class ApiError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly issues: Issue[] = [],
  ) {
    super(message);
  }
}

function pairsOf(fields: Record<string, unknown>): string[][] {
  return Object.entries(fields).flatMap(([name, value]) =>
    ([value ?? []].flat() as string[]).map((each) => [name, each]),
  );
}

export async function call<N extends Name>(name: N, input: Input<N>, signal?: AbortSignal): Promise<Output<N>> {
  const { method, path, pathFields, hasBody } = MODEL.OPERATIONS[name]!;
  const given = input as Record<string, unknown>;
  const rest = Object.fromEntries(Object.entries(given).filter(([field]) => !pathFields.includes(field)));
  const target = pathAndQuery(path, (field) => String(given[field]), hasBody ? [] : pairsOf(rest));
  const secret = token.value;

  const response = await fetch(`.${MODEL.API_ROOT}${target}`, {
    method,
    signal,
    headers: { authorization: `Bearer ${secret}`, ...(hasBody && { "content-type": "application/json" }) },
    ...(hasBody && { body: JSON.stringify(rest) }),
  }).catch(() => undefined);
  const body: unknown = await response?.json().catch(() => undefined);
  if (response?.ok && body !== undefined) return body as Output<N>;

  const error = (body as { error?: CarillonError } | undefined)?.error;
  if (!error?.code) throw new ApiError("unavailable", t("The scheduler cannot be reached.", "无法连接调度器。"));
  if (error.code === "unauthorized" && secret === token.value) signOut(error.message);
  throw new ApiError(error.code, error.message, error.issues);
}
