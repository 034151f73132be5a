/**
 * JSON of many megabytes, taken a piece at a time so that firing goes on meanwhile. What makes a request or an answer
 * large is a long list, at the top or in one of its own fields, so the pieces are runs of such a list's items.
 */
import { randomUUID } from "node:crypto";
import { ReadableStream } from "node:stream/web";
import { Pacer } from "../runtime/pacer.js";
import { slices } from "../store/session.js";

const ITEMS_PER_PIECE = 500;

/** The offsets of two commas of one list, which is a field of the outermost object. */
export type Piece = [after: number, before: number];

const textOf = (bytes: Buffer): string => new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);

/** Throws if the JSON is not valid, but the error's position may be within a piece. */
export async function parseInPieces(bytes: Buffer, pieces: Piece[]): Promise<Record<string, unknown>> {
  // The rest is parsed with a mark in the place of each piece.
  const runs = new Map<unknown, unknown[]>();
  let rest = "";
  let done = 0;
  await new Pacer().each(pieces, ([after, before]) => {
    const mark = randomUUID();
    const items = JSON.parse(`[${textOf(bytes.subarray(after + 1, before))}]`) as unknown[];
    if (items.length === 0) throw new SyntaxError("nothing stands between two commas");
    runs.set(mark, items);
    rest += `${textOf(bytes.subarray(done, after))},"${mark}"`;
    done = before;
  });
  const fields = Object.entries(JSON.parse(rest + textOf(bytes.subarray(done))) as object);
  const restore = (list: unknown[]): unknown[] => list.flatMap((item) => runs.get(item) ?? [item]);
  return Object.fromEntries(fields.map(([key, value]) => [key, Array.isArray(value) ? restore(value) : value]));
}

const isLong = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > ITEMS_PER_PIECE;

function* textsOf(value: unknown): Generator<string> {
  let lead = isLong(value) ? "[" : "{";
  if (isLong(value)) {
    for (const some of slices(value, ITEMS_PER_PIECE)) {
      yield lead + JSON.stringify(some).slice(1, -1);
      lead = ",";
    }
    yield "]";
  } else if (holdsLong(value)) {
    for (const [key, field] of Object.entries(value).filter((entry) => entry[1] !== undefined)) {
      yield `${lead}${JSON.stringify(key)}:`;
      yield* textsOf(field);
      lead = ",";
    }
    yield "}";
  } else yield JSON.stringify(value);
}

function holdsLong(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value) && Object.values(value).some(isLong);
}

async function* bytesOf(value: unknown): AsyncGenerator<Buffer> {
  const pacer = new Pacer();
  for (const text of textsOf(value)) {
    yield Buffer.from(text);
    if (pacer.isDue) await pacer.rest();
  }
}

/** The same text as `JSON.stringify` gives, but as a stream if it is long. */
export function stringifyInPieces(value: unknown): string | ReadableStream<Buffer> {
  return isLong(value) || holdsLong(value) ? ReadableStream.from(bytesOf(value)) : JSON.stringify(value);
}
