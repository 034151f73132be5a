import { CarillonError } from "../model/errors.js";
import { JsonReader } from "../model/json-reader.js";
import { Pacer } from "../runtime/pacer.js";

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

const BODY = "the request's body";

const invalid = (fault: string): CarillonError => new CarillonError("invalid", `${BODY} ${fault}`);

export function requireSize(bytes: number, limit: number): void {
  if (bytes > limit) throw new CarillonError("too-large", `${BODY} is larger than the limit of ${limit / 2 ** 20} MiB`);
}

/** Bytes that are parsed at once, in about a millisecond. */
const PIECE = 16 * 1024;

/** Also adds each chunk to `seen`. */
async function* textsOf(chunks: Chunks, limit: number, seen: Uint8Array[]): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let size = 0;
  try {
    for await (const chunk of chunks) {
      requireSize((size += chunk.length), limit);
      seen.push(chunk);
      for (let at = 0; at < chunk.length; at += PIECE)
        yield decoder.decode(chunk.subarray(at, at + PIECE), { stream: true });
    }
    yield decoder.decode();
  } catch (error) {
    if (error instanceof CarillonError) throw error;
    throw invalid(
      (error as { code?: string }).code === "ERR_ENCODING_INVALID_ENCODED_DATA" ? "is not UTF-8" : "was cut short",
    );
  }
}

/** The streaming parser does not say where a fault is, and `JSON.parse` does. Its message may quote a secret. */
function placeOfFault(chunks: Uint8Array[]): string {
  try {
    JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
    return "";
  } catch (error) {
    return / at position \d+/.exec((error as Error).message)?.[0] ?? "";
  }
}

/**
 * Reads a JSON object, whatever the content type says, and stops as soon as a limit is passed. It parses each chunk as
 * it arrives, so that firing goes on while a large body is read. A long list in `bulkField` is packed.
 */
export async function readBody(chunks: Chunks, limit: number, bulkField?: string): Promise<Record<string, unknown>> {
  const reader = new JsonReader(BODY, bulkField);
  const pacer = new Pacer();
  const seen: Uint8Array[] = [];
  let isBlank = true;
  let value: unknown;
  try {
    for await (const text of textsOf(chunks, limit, seen)) {
      isBlank &&= !/\S/.test(text);
      reader.write(text);
      if (pacer.isDue) await pacer.rest();
    }
    value = isBlank ? {} : reader.end();
  } catch (error) {
    throw error instanceof SyntaxError ? invalid(`is not valid JSON${placeOfFault(seen)}`) : error;
  }
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Record<string, unknown>;
  throw invalid("must be a JSON object");
}
