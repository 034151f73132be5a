import { pathAndQuery } from "../../src/http/paths.js";
import type { CarillonError, ErrorCode, Issue } from "../../src/model/errors.js";
import { credential, dropCredential } from "./credential.js";
import { type Input, MODEL, type Name, type Output } from "./model.js";
import { ROOT, SIGN_IN } from "./server.js";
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

/** A frozen scheduler or database takes a request and never answers. These are how long to wait, in milliseconds. */
const DEADLINES = { read: 8000, change: 20_000, long: 60_000 };

/** These may go through every trigger, or through much of history. */
const LONG: Name[] = ["forecast.get", "runs.list", "runs.retryMany", "runs.cancelMany", "backfills.start"];

interface Patience {
  /** It changes nothing, so giving up on it leaves nothing in doubt. */
  onlyReads?: boolean;
  isLong?: boolean;
}

function pairsOf(fields: Record<string, unknown>): string[][] {
  return Object.entries(fields).flatMap(([name, value]) =>
    ([value ?? []].flat() as string[]).map((each) => [name, each]),
  );
}

function noAnswer(seconds: number, onlyReads = false): ApiError {
  const silence = t(`The scheduler gave no answer in ${seconds} seconds.`, `调度器在 ${seconds} 秒内没有响应。`);
  const doubt = t(" The change may still take effect: check before you repeat it.", "更改仍可能生效，请先确认再重试。");
  return new ApiError("unavailable", onlyReads ? silence : silence + doubt);
}

/** Gives the body of a success. `path` is below the dashboard's own address. */
export async function request(path: string, init: RequestInit, { onlyReads, isLong }: Patience = {}): Promise<unknown> {
  const deadline = DEADLINES[isLong ? "long" : onlyReads ? "read" : "change"];
  // `AbortSignal.any` is newer than the oldest Firefox that is supported.
  const controller = new AbortController();
  init.signal?.addEventListener("abort", () => controller.abort());
  const timer = setTimeout(() => controller.abort(noAnswer(deadline / 1000, onlyReads)), deadline);
  try {
    return await exchange(path, { ...init, signal: controller.signal });
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
  }
}

async function exchange(path: string, { body, ...init }: RequestInit): Promise<unknown> {
  const used = credential.value;
  const headers = {
    ...(used?.token && { authorization: `Bearer ${used.token}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const send = (redirect: RequestRedirect): Promise<Response | undefined> =>
    fetch(ROOT + path, { ...init, body, headers, redirect }).catch(() => undefined);
  // A redirect to a login on another site cannot be followed, and would otherwise look like a server that is down.
  const first = await send("manual");
  const redirected = first?.type === "opaqueredirect";
  const response = redirected ? await send("follow") : first;
  const answer: unknown = await response?.json().catch(() => undefined);
  if (response?.ok && response.headers.has(MODEL.OPERATION_HEADER) && answer !== undefined) {
    if (used) used.accepted = true;
    return answer;
  }

  const told = (answer as { error?: Partial<CarillonError> } | null | undefined)?.error;
  const error = told?.issues
    ? new ApiError(told.code!, told.message!, told.issues)
    : foreignRefusal(redirected ? 401 : response?.status);
  if (used && error.code === "unauthorized") dropCredential(used, error.message);
  throw error;
}

/** For an answer that is not the scheduler's: none, a proxy's, or that of the application around the dashboard. */
function foreignRefusal(status: number | undefined): ApiError {
  if (SIGN_IN.by === "application" && status === 401) return new ApiError("unauthorized", "");
  if (status === undefined || status >= 502)
    return new ApiError("unavailable", t("The scheduler cannot be reached.", "无法连接调度器。"));
  return new ApiError(
    "unavailable",
    t(`A server in front of the scheduler answered with status ${status}.`, `调度器前面的服务器返回了状态 ${status}。`),
  );
}

export function call<N extends Name>(name: N, input: Input<N>, signal?: AbortSignal): Promise<Output<N>> {
  const { method, path, pathFields, hasBody, role } = MODEL.OPERATIONS[name]!;
  const given = input as Record<string, unknown>;
  const rest = Object.fromEntries(Object.entries(given).filter(([field]) => !pathFields.includes(field)));
  const target = pathAndQuery(path, (field) => String(given[field]), hasBody ? [] : pairsOf(rest));
  const body = hasBody ? JSON.stringify(rest) : undefined;
  const patience = {
    onlyReads: method === "GET" || role === "viewer" || given.dryRun === true,
    isLong: LONG.includes(name),
  };
  return request(`.${MODEL.API_ROOT}${target}`, { method, body, signal }, patience) as Promise<Output<N>>;
}
