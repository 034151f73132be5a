import { CarillonError } from "../model/errors.js";
import { JsonReader } from "../model/json-reader.js";
import { Pacer } from "../runtime/pacer.js";

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

const BODY = "the request's body";

const invalid = (fault: string): CarillonError => new CarillonError("invalid", `${BODY} ${fault}`);

export function requireSize(bytes: number, limit: number): void {
  if (bytes > limit) throw new CarillonError("too-large", `${BODY} is larger than the limit of ${limit / 2 ** 20} MiB`);
}

async function* textsOf(chunks: Chunks, limit: number): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let size = 0;
  try {
    for await (const chunk of chunks) {
      requireSize((size += chunk.length), limit);
      yield decoder.decode(chunk, { stream: true });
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
function placeOfFault(text: string): string {
  try {
    JSON.parse(text);
    return "";
  } catch (error) {
    return / at position \d+/.exec((error as Error).message)?.[0] ?? "";
  }
}

/**
 * Reads a JSON object, whatever the content type says, and stops as soon as a limit is passed. It parses each chunk as
 * it arrives, so that firing goes on while a large body is read.
 */
export async function readBody(chunks: Chunks, limit: number): Promise<Record<string, unknown>> {
  const reader = new JsonReader(BODY);
  const pacer = new Pacer();
  const texts: string[] = [];
  let value: unknown;
  try {
    for await (const text of textsOf(chunks, limit)) {
      texts.push(text);
      reader.write(text);
      if (pacer.isDue) await pacer.rest();
    }
    value = texts.some((text) => /\S/.test(text)) ? reader.end() : {};
  } catch (error) {
    throw error instanceof SyntaxError ? invalid(`is not valid JSON${placeOfFault(texts.join(""))}`) : error;
  }
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Record<string, unknown>;
  throw invalid("must be a JSON object");
}
