import { createReadStream } from "node:fs";
import { CarillonError, messageOf } from "../model/errors.js";

/** Bytes in any file that Carillon reads. */
export const FILE_LIMIT = 64 * 1024 * 1024;

/** `where` is a file's name, or a name and a line as `jobs.yaml:12`. */
export function faultAt(where: string, message: string): CarillonError {
  return new CarillonError("invalid", `${where}: ${message}`);
}

/** Reads as a stream, so that the limit holds for a pipe too. */
export async function readBytes(path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  try {
    for await (const chunk of createReadStream(path, { end: FILE_LIMIT, highWaterMark: 1 << 20 })) chunks.push(chunk);
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    throw faultAt(path, { ENOENT: "no such file", EISDIR: "is a folder, not a file" }[code] ?? messageOf(error));
  }
  const bytes = Buffer.concat(chunks);
  if (bytes.length <= FILE_LIMIT) return bytes;
  throw new CarillonError("too-large", `${path}: is larger than the limit of ${FILE_LIMIT / 2 ** 20} MiB`);
}

/** The encoding that the file's byte order mark states, if it has one. */
export function markedEncoding(bytes: Buffer): string | undefined {
  const marks: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be", efbb: "utf-8" };
  return marks[bytes.toString("hex", 0, 2)];
}

export function decode(path: string, bytes: Buffer, encoding = markedEncoding(bytes) ?? "utf-8"): string {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    if (error instanceof RangeError) throw faultAt(path, `the encoding ${encoding} is not known`);
    const damaged = new TextDecoder(encoding).decode(bytes);
    const line = lineFinder(damaged)(damaged.indexOf("\ufffd"));
    throw faultAt(`${path}:${line}`, `is not valid ${encoding.toUpperCase()}; save the file as UTF-8`);
  }
}

/** Returns a function from an offset in `text` to its line, counted from 1. */
export function lineFinder(text: string): (offset: number) => number {
  const starts = [0];
  for (const end of text.matchAll(/\r\n?|\n/g)) starts.push(end.index + end[0].length);
  return (offset) => {
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (starts[middle]! <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  };
}
