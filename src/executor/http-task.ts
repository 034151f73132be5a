import type { OutgoingHttpHeaders } from "node:http";
import { MIMEType } from "node:util";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import { messageOf } from "../model/errors.js";
import { jobLabel } from "../model/fields.js";
import type { Json } from "../model/json.js";
import { LIMITS } from "../model/limits.js";
import { validate } from "../model/validate.js";
import { cut } from "../runtime/cut.js";
import { type RequestOptions, sendRequest } from "../runtime/http-request.js";
import { attemptEnded } from "./run-context.js";
import { PermanentError, type TaskRun } from "./run.js";
import { aboutTask, task, type Task, type TaskOptions } from "./task.js";

const METHODS = ["POST", "PUT", "PATCH", "DELETE", "GET"] as const;

export interface HttpTaskOptions<Data = Json, Input = Data> extends TaskOptions {
  /** Where each attempt sends its request. */
  url: string;
  /** Segments to append to the URL's path, made from the run's data. Each is escaped, so none can leave that path. */
  path?: (data: Data) => (string | number)[];
  /** POST, PUT, PATCH, DELETE or GET; POST if left out. Every method but GET sends the run's data as JSON. */
  method?: (typeof METHODS)[number];
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** PEM text of the authorities to trust, in place of the system's. */
  ca?: string;
  /**
   * What a timeout or cancellation does. "wait", the default, holds the attempt until the server answers, and `{ url }`
   * also asks the server to stop. "disconnect" is for a server that stops working when its client goes.
   */
  onStop?: "wait" | "disconnect" | { url: string };
  /** Checks the run's data before each attempt: any Standard Schema, such as Zod's. */
  schema?: StandardSchemaV1<Input, Data>;
}

const urlSchema = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });

const optionsSchema = z.object({
  url: urlSchema,
  onStop: z.union([z.enum(["wait", "disconnect"]), z.strictObject({ url: urlSchema })]).optional(),
  path: z.function().optional(),
  method: z.enum(METHODS).optional(),
  headers: z.record(z.string(), z.string()).optional(),
  ca: z.string().optional(),
});

/** Of the statuses below 500, those that say "not now" rather than "not this". */
const WORTH_A_RETRY = new Set([408, 409, 423, 425, 429]);
/** Enough that a result at the limit is whole, and one past it is seen to be. */
const LONGEST_ANSWER = 4 * LIMITS.result;

/** A task that makes one request, with the run's id as its idempotency key. The answer's body is the result. */
export function httpTask<Data = Json, Input = Data>(name: string, options: HttpTaskOptions<Data, Input>): Task<Input> {
  aboutTask(name, () => validate(optionsSchema, options));
  const { url: base, path, method = "POST", headers, ca, onStop = "wait", ...rest } = options;
  const handler = async (run: TaskRun<Data>): Promise<unknown> => {
    const url = below(base, path?.(run.data) ?? []);
    const body = method === "GET" ? undefined : JSON.stringify(run.data);
    // Only the origin is named: the rest of a URL often holds a key.
    const subject = `${method} to ${url.origin}`;
    run.signal.throwIfAborted();
    const request = { method, headers, ca, onStop, longestAnswer: LONGEST_ANSWER };
    const { status, value, text } = await exchangeForRun(run, url, request, body).catch((error: unknown) => {
      throw new Error(`${subject} failed: ${messageOf(error)}`);
    });
    if (status < 300) return value;
    const message = `${subject} was answered with status ${status}${text && `: ${cut(text, 1000)}`}`;
    throw status >= 500 || WORTH_A_RETRY.has(status) ? new Error(message) : new PermanentError(message);
  };
  return task(name, rest, handler) as Task as Task<Input>;
}

export interface HttpAnswer {
  status: number;
  text: string;
  /** The body as JSON if it says that it is, and otherwise its text. */
  value: unknown;
}

type RunRequest = Omit<RequestOptions, "signal"> &
  Required<Pick<HttpTaskOptions, "onStop">> & { longestAnswer: number };

/** Makes one request with the run's headers. A timeout or cancellation meanwhile does what `onStop` says. */
export async function exchangeForRun(
  run: TaskRun<unknown>,
  url: URL,
  { onStop, longestAnswer, headers, ...options }: RunRequest,
  body: string | undefined,
): Promise<HttpAnswer> {
  // Hanging up would free the job while the server works on.
  const signal = onStop === "disconnect" ? run.signal : attemptEnded(run);
  const stop = (): void => {
    const request = { ...options, method: "POST", signal, headers: { ...runHeaders(run, undefined), ...headers } };
    if (typeof onStop === "object") void askToStop(new URL(onStop.url), request, run);
  };
  run.signal.addEventListener("abort", stop);
  try {
    const request = { ...options, signal, headers: { ...runHeaders(run, body), ...headers } };
    return await exchange(url, request, body, longestAnswer);
  } finally {
    run.signal.removeEventListener("abort", stop);
  }
}

async function askToStop(url: URL, request: RequestOptions, { log }: TaskRun<unknown>): Promise<void> {
  try {
    const { status } = await exchange(url, request, undefined);
    if (status >= 300) throw new Error(`it answered with status ${status}`);
  } catch (error) {
    log.warn(`Could not ask ${url.origin} to stop: ${messageOf(error)}`);
  }
}

function below(base: string, segments: unknown[]): URL {
  const url = new URL(base);
  for (const segment of segments) {
    if (!["string", "number"].includes(typeof segment) || /^\.{0,2}$/.test(String(segment))) {
      throw new PermanentError(`${JSON.stringify(segment)} cannot be a segment of a path`);
    }
    url.pathname = `${url.pathname.replace(/\/$/, "")}/${encodeURIComponent(String(segment))}`;
  }
  return url;
}

function runHeaders(run: TaskRun<unknown>, body: string | undefined): OutgoingHttpHeaders {
  return {
    ...(body !== undefined && { "content-type": "application/json", "content-length": Buffer.byteLength(body) }),
    "idempotency-key": run.runId,
    "carillon-attempt": run.attempt,
    "carillon-scheduled-at": run.scheduledAt.toISOString(),
    "carillon-fence": run.fence,
    ...(run.job && { "carillon-job": encodeURIComponent(jobLabel(run.job)) }),
    ...(run.part && { "carillon-part": `${run.part.index}/${run.part.total}` }),
  };
}

async function exchange(
  url: URL,
  options: RequestOptions,
  body: string | undefined,
  longest = LONGEST_ANSWER,
): Promise<HttpAnswer> {
  const response = await sendRequest(url, options, body);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((size += chunk.length) > longest) break;
  }
  const bytes = Buffer.concat(chunks);
  let text = bytes.toString();
  let value: unknown;
  try {
    const type = new MIMEType(response.headers["content-type"] ?? "text/plain");
    text = new TextDecoder(type.params.get("charset") ?? "utf-8").decode(bytes);
    if (/(^|\+)json$/.test(type.subtype)) value = JSON.parse(text);
  } catch {
    // The work is done, whatever its answer claims to be; the text stands as the result.
  }
  return { status: response.statusCode!, text, value: value === undefined ? text || undefined : value };
}
