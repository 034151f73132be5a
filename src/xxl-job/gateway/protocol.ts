/** XXL-JOB's messages, from 2.2 to 3.4, and what they mean in Carillon's terms. */
import type { IncomingMessage } from "node:http";
import { z } from "zod";
import type { Ending } from "../../executor/attempt.js";
import { encodeResult } from "../../executor/output.js";
import type { Dispatch } from "../../link/messages.js";
import { nameSchema } from "../../model/fields.js";
import { hashText } from "../../model/ids.js";
import type { Json } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import { validate } from "../../model/validate.js";
import { parseAddress, urlOf } from "../../runtime/address.js";
import { cut } from "../../runtime/cut.js";

export const TOKEN_HEADER = "XXL-JOB-ACCESS-TOKEN";
export const SUCCESS = 200;
export const FAILURE = 500;
const TIMEOUT = 502;
const LARGEST_BODY = 64 * 2 ** 20;
const LARGEST_INT = 2 ** 31 - 1;

export class TooLarge extends Error {}

export async function readJson(body: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > LARGEST_BODY) throw new TooLarge(`the body is over ${LARGEST_BODY / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new Error("the body is not JSON");
  }
}

/** One process of an application. Its `appname` is the pool. */
export type Registration = { pool: string; address: string };

const registrationSchema = z.object({
  registryGroup: z.literal("EXECUTOR"),
  registryKey: z.string().trim().pipe(nameSchema),
  registryValue: z.string().trim().pipe(nameSchema),
});

export function parseRegistration(body: unknown): Registration {
  const { registryKey, registryValue } = validate(registrationSchema, body);
  return { pool: registryKey, address: validate(nameSchema, urlOf(parseAddress(registryValue))) };
}

/** How a run ended, as its instance tells it. */
export type Callback = { logId: number; code: number; message: string };

const resultSchema = z.object({ code: z.number(), msg: z.string().nullish() });

/** 2.2 has `executeResult`, and later versions `handleCode` and `handleMsg`. */
export const callbacksSchema = z.array(
  z
    .object({
      logId: z.number(),
      handleCode: z.number().nullish(),
      handleMsg: z.string().nullish(),
      executeResult: resultSchema.nullish(),
    })
    .refine(
      (each) => typeof (each.executeResult?.code ?? each.handleCode) === "number",
      "needs handleCode or executeResult",
    )
    .transform(({ logId, handleCode, handleMsg, executeResult }): Callback => ({
      logId,
      code: executeResult?.code ?? handleCode!,
      message: cut(executeResult?.msg ?? handleMsg ?? "", LIMITS.result),
    })),
);

/** From 3.3 `content` is named `data`. The Go executor refuses a run with a list that holds one callback. */
export const replySchema = z.union([
  resultSchema
    .extend({ content: z.unknown().optional(), data: z.unknown().optional() })
    .transform(({ code, msg, content, data }) => ({ code, message: msg ?? "", content: content ?? data })),
  callbacksSchema.length(1).transform(([only]) => ({ ...only!, content: undefined })),
]);

/** xxl-job-core calls handlers by reflection, so what one throws is the cause of an exception that says nothing. */
const WRAPPERS = /^[\w.]+\.(?:InvocationTarget|Execution)Exception\b[^]*?\nCaused by: /;

export function failure(message: string): Ending {
  let text = message.trim();
  while (WRAPPERS.test(text)) text = text.replace(WRAPPERS, "");
  // A handler that throws is reported by its Java stack, whose first line has the class and the message.
  const [first = "", ...rest] = text.split(/\r?\n/);
  const stack = rest.length > 0 ? cut(text, LIMITS.error) : undefined;
  return { outcome: "failed", error: { name: "XxlJobError", message: cut(first, LIMITS.error), stack } };
}

export function endingOf({ code, message }: Callback): Ending {
  if (code === SUCCESS) {
    if (message === "") return { outcome: "succeeded" };
    const { json, cut: isCut } = encodeResult(message);
    return { outcome: "succeeded", result: JSON.parse(json) as Json, resultCut: isCut || undefined };
  }
  const failed = failure(message.trim() || `The handler failed with the code ${code}`);
  if (code === TIMEOUT) return { ...failed, outcome: "timed-out" };
  // These are xxl-job-core's words when its application stops with a handler running.
  return message.startsWith("web container destroy") ? { ...failed, outcome: "lost" } : failed;
}

/**
 * Names an attempt to its instance. It follows from the dispatch alone, so a gateway can ask about what another has sent.
 * It stays below 2^53 for executors in JavaScript, and repeats only after eight years.
 */
export const logIdOf = (shard: number, fence: number): number => (fence % 2 ** 46) * 128 + shard;

/** Far above the ids that XXL-JOB's own tables give out. */
const jobIdFor = (key: string): number => 2 ** 30 + (hashText(key) % 2 ** 30);

const fieldOf = ({ data }: Dispatch, name: string): unknown => Reflect.get(Object(data), name);

/**
 * An instance has one thread for each `jobId`, and kills by that and not by run. So a run has its job's id only while no
 * other is using that, and otherwise one of its own. Both follow from the dispatch alone, like its `logId`.
 */
export function jobIdsOf(dispatch: Dispatch): { ofJob: number; ofRun: number } {
  const { group, job, task, shard, fence } = dispatch;
  const given = z.int().min(1).max(LARGEST_INT).safeParse(fieldOf(dispatch, "jobId")).data;
  return { ofJob: given ?? jobIdFor(`${group}\n${job ?? ""}\n${task}`), ofRun: jobIdFor(`${shard} ${fence}`) };
}

/** An instance files a log under this date, and needs it again to find the log. */
const logDateOf = ({ scheduledAt }: Dispatch): number => scheduledAt;

export function runRequest(dispatch: Dispatch, jobId: number): object {
  const param = fieldOf(dispatch, "param") ?? "";
  return {
    jobId,
    executorHandler: dispatch.task,
    executorParams: typeof param === "string" ? param : JSON.stringify(param),
    // The nodes decide about overlap. The other strategies would take a thread that has only just called back for busy.
    executorBlockStrategy: "SERIAL_EXECUTION",
    // The gateway kills a run that times out. Given a timeout, xxl-job-core would run the handler on a second thread, and
    // call back as soon as it had interrupted that, though the handler may go on.
    executorTimeout: 0,
    logId: logIdOf(dispatch.shard, dispatch.fence),
    logDateTime: logDateOf(dispatch),
    // Every other type runs source code that comes with the request.
    glueType: "BEAN",
    glueSource: "",
    glueUpdatetime: 0,
    broadcastIndex: dispatch.part?.index ?? 0,
    broadcastTotal: dispatch.part?.total ?? 1,
  };
}

export function logRequest(dispatch: Dispatch, fromLineNum: number): object {
  return { logId: logIdOf(dispatch.shard, dispatch.fence), logDateTim: logDateOf(dispatch), fromLineNum };
}
