import type { IncomingMessage } from "node:http";
import { CarillonError } from "../model/errors.js";
import { LIMITS } from "../model/limits.js";
import { parseInPieces, type Piece } from "./large-json.js";

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

const PIECE_BYTES = 128 * 1024;

const tooLarge = (what: string): CarillonError => new CarillonError("too-large", `the request's body ${what}`);

export function requireSize(bytes: number, limit: number): void {
  if (bytes > limit) throw tooLarge(`is larger than the limit of ${limit / 2 ** 20} MiB`);
}

/** Measures JSON as it arrives, because parsing `[[[[…` or `[{},{},…` takes far more memory than its text. */
class Shape {
  readonly pieces: Piece[] = [];
  size = 0;
  private depth = 0;
  private values = 0;
  private inText = false;
  private escaped = false;
  /** What opened the outermost value, and the one within it. */
  private readonly openers: number[] = [];
  private pieceStart: number | undefined;

  add(chunk: Buffer): void {
    for (let i = 0; i < chunk.length; i++) {
      const byte = chunk[i];
      if (this.escaped) this.escaped = false;
      else if (byte === QUOTE) this.inText = !this.inText;
      else if (this.inText) this.escaped = byte === BACKSLASH;
      else if (byte === COMMA) {
        this.values++;
        if (this.depth === 2) this.mayCut(this.size + i);
      } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) this.depth--;
      else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
        this.values++;
        if (this.depth === 0 || this.depth === 1) [this.openers[this.depth], this.pieceStart] = [byte!, undefined];
        if (++this.depth > LIMITS.bodyDepth) throw tooLarge(`is nested more than ${LIMITS.bodyDepth} deep`);
      }
    }
    if (this.values > LIMITS.bodyValues) throw tooLarge(`holds more than ${LIMITS.bodyValues} values`);
    this.size += chunk.length;
  }

  private mayCut(comma: number): void {
    if (this.openers[0] !== OPEN_OBJECT || this.openers[1] !== OPEN_LIST) return;
    this.pieceStart ??= comma;
    if (comma - this.pieceStart < PIECE_BYTES) return;
    this.pieces.push([this.pieceStart, comma]);
    this.pieceStart = comma;
  }
}

function parse(bytes: Buffer): Record<string, unknown> {
  let value: unknown;
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    value = text.trim() === "" ? {} : JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the text, which may hold a secret.
    const where = / at position \d+/.exec((error as Error).message)?.[0] ?? "";
    const fault = error instanceof SyntaxError ? `is not valid JSON${where}` : "is not UTF-8";
    throw new CarillonError("invalid", `the request's body ${fault}`);
  }
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Record<string, unknown>;
  throw new CarillonError("invalid", "the request's body must be a JSON object");
}

/** Reads a JSON object, whatever the content type says, and stops at the first byte past a limit. */
export async function readBody(request: IncomingMessage, limit: number): Promise<Record<string, unknown>> {
  requireSize(Number(request.headers["content-length"] ?? 0), limit);
  const chunks: Buffer[] = [];
  const shape = new Shape();
  try {
    // The request must outlive a refusal, or the refusal could not be sent.
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      requireSize(shape.size + chunk.length, limit);
      shape.add(chunk);
      chunks.push(chunk);
    }
  } catch (error) {
    throw error instanceof CarillonError ? error : new CarillonError("invalid", "the request's body was cut short");
  }
  const bytes = Buffer.concat(chunks);
  if (shape.pieces.length === 0) return parse(bytes);
  // Only the whole text can tell where its fault is.
  return parseInPieces(bytes, shape.pieces).catch(() => parse(bytes));
}
