/** Writes an answer of many megabytes a piece at a time, so that firing goes on meanwhile. */
import { ReadableStream } from "node:stream/web";
import { stringifyChunked } from "@discoveryjs/json-ext";
import { Pacer } from "../runtime/pacer.js";

/** What makes an answer large is a list longer than this, at the top or in one of its own fields. */
const LONGEST_SMALL_LIST = 500;

const isLong = (value: unknown): boolean => Array.isArray(value) && value.length > LONGEST_SMALL_LIST;

async function* bytesOf(value: unknown): AsyncGenerator<Buffer> {
  const pacer = new Pacer();
  for (const text of stringifyChunked(value, { highWaterMark: 64 * 1024 })) {
    yield Buffer.from(text);
    if (pacer.isDue) await pacer.rest();
  }
}

/** The same text as `JSON.stringify` gives, but as a stream if it is long. */
export function stringifyInPieces(value: unknown): string | ReadableStream<Buffer> {
  const large = isLong(value) || (typeof value === "object" && value !== null && Object.values(value).some(isLong));
  return large ? ReadableStream.from(bytesOf(value)) : JSON.stringify(value);
}
