/**
 * The IANA time zone database, as moment-timezone packs it. Node's own copy is as old as that release of Node, so two
 * nodes could disagree and both be wrong.
 *
 * Only the package's data is used. Its code would add itself to any `moment` that the application has loaded.
 */
import { createRequire } from "node:module";
import { SECOND } from "./civil.js";
import type { OffsetTable } from "./zone.js";

interface PackedData {
  version: string;
  /** Each is `name|abbreviations|offsets|indices|changes`. */
  zones: string[];
  /** Each is `name|alias`. */
  links: string[];
}

interface Rules {
  version: string;
  names: string[];
  /** By name or alias, in lower case. */
  packed: Map<string, string>;
}

let loaded: Rules | undefined;

/** Loaded on first use, so that a process which names no zone does not parse 700 kB at its start. */
function rules(): Rules {
  if (loaded) return loaded;
  const data = createRequire(import.meta.url)("moment-timezone/data/packed/latest.json") as PackedData;
  const byName = new Map(data.zones.map((zone) => [zone.slice(0, zone.indexOf("|")), zone]));
  for (const [name, alias] of data.links.map((link) => link.split("|"))) byName.set(alias!, byName.get(name!)!);
  const packed = new Map([...byName].map(([name, zone]) => [name.toLowerCase(), zone]));
  return (loaded = { version: data.version, names: [...byName.keys()], packed });
}

/** The release of the IANA database, such as `2026f`. */
export const zoneRulesVersion = (): string => rules().version;

export const zoneNames = (): readonly string[] => rules().names;

const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWX";

function fromBase60(digits: string): number {
  let value = 0;
  for (const digit of digits) value = value * 60 + DIGITS.indexOf(digit);
  return value;
}

/** Lengths are written as minutes in base 60, so that the one digit after a point is the seconds. */
function readLength(text: string): number {
  const [minutes, seconds = ""] = text.replace("-", "").split(".");
  const length = (fromBase60(minutes!) * 60 + fromBase60(seconds)) * SECOND;
  return text.startsWith("-") ? 0 - length : length;
}

/** Undefined if no zone has this name, in any case. */
export function offsetTableOf(name: string): OffsetTable | undefined {
  const packed = rules().packed.get(name.toLowerCase());
  if (packed === undefined) return undefined;
  const [, , westward, indices, gaps] = packed.split("|");
  const choices = westward!.split(" ").map((text) => 0 - readLength(text));
  const offsetAt = (i: number): number => choices[fromBase60(indices![i]!)]!;
  const table = { changes: [] as number[], offsets: [offsetAt(0)] };
  let instant = 0;
  for (const [i, gap] of (gaps ? gaps.split(" ") : []).entries()) {
    instant += readLength(gap);
    // The data also lists changes of abbreviation alone.
    if (offsetAt(i + 1) === table.offsets.at(-1)) continue;
    table.changes.push(instant);
    table.offsets.push(offsetAt(i + 1));
  }
  return table;
}
