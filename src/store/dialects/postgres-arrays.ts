import type { ColumnType } from "../table.js";

const ELEMENT_OIDS = { int: 23, bigint: 20, id: 25, name: 25, text: 25 };
const HEADER = 20;
const NULL = -1;

/**
 * An array in PostgreSQL's binary format. Escaping an array as text, and parsing it again in
 * the server, would be a fifth of the cost of a fire.
 */
export function binaryArray(type: ColumnType, values: readonly unknown[]): Buffer {
  const isText = type !== "int" && type !== "bigint";
  let size = HEADER + values.length * (isText ? 4 : 12);
  // A UTF-16 unit is three bytes at most.
  if (isText) for (const value of values) size += 3 * ((value as string | null)?.length ?? 0);
  const buffer = Buffer.allocUnsafe(size);
  const view = new DataView(buffer.buffer, buffer.byteOffset, size);
  // Dimensions, "may have nulls", the element type, then the one dimension's length and first index.
  [1, 1, ELEMENT_OIDS[type], values.length, 1].forEach((word, i) => view.setInt32(4 * i, word));

  let at = HEADER;
  for (const value of values) {
    let length = NULL;
    if (typeof value === "string") {
      length = buffer.write(value, at + 4);
    } else if (typeof value === "number") {
      length = type === "int" ? 4 : 8;
      if (length === 8) view.setInt32(at + 4, Math.floor(value / 2 ** 32));
      view.setInt32(at + length, value);
    }
    view.setInt32(at, length);
    at += 4 + Math.max(length, 0);
  }
  return buffer.subarray(0, at);
}
