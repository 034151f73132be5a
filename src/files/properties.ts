import { type Pair, parseLines } from "dot-properties";
import { faultAt, lineFinder, markedEncoding, readBytes } from "./text.js";

/** A value, and the file and line that gave it. */
export interface Setting {
  readonly value: string;
  readonly where: string;
}

export type Properties = Map<string, Setting>;

/** Parses Java's .properties syntax. As in Java, the last of two equal keys wins. */
export function parseProperties(text: string, whereIs: (line: number) => string): Properties {
  const lineAt = lineFinder(text);
  const properties: Properties = new Map();
  for (const node of parseLines(text, true)) {
    if (node.type !== "PAIR") continue;
    const { key, value } = node as Pair;
    const where = whereIs(lineAt(node.range[0]));
    properties.set(key, {
      where,
      // These files state no encoding, and their comments come in many. Only a value that is used must be readable.
      get value() {
        if (!value.includes("\ufffd")) return value.trim();
        throw faultAt(where, `${key} is not valid UTF-8; save the file as UTF-8, or use \\u escapes`);
      },
    });
  }
  return properties;
}

export async function readProperties(path: string): Promise<Properties> {
  const bytes = await readBytes(path);
  return parseProperties(new TextDecoder(markedEncoding(bytes)).decode(bytes), (line) => `${path}:${line}`);
}
