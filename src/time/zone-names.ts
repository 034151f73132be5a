import { cached } from "./cache.js";
import { HOUR, MINUTE, SECOND } from "./civil.js";
import { quote, ScheduleError } from "./spec.js";
import { suggest } from "./suggest.js";
import { offsetTableOf, zoneNames } from "./zone-rules.js";
import { Zone } from "./zone.js";

const UTC = Zone.fixed(0);
const FIXED = /^(?:GMT|UTC)?\s*([+-])(\d\d?)(?::?([0-5]\d)(?::([0-5]\d))?)?$/i;
const WIDEST_OFFSET = 18 * HOUR;

/** The three-letter IANA names that mean what people take them to mean. `EST` is not one: it has no summer time. */
const PLAIN_SHORT_NAMES = new Set(["UCT", "CET", "EET", "MET", "WET", "HST", "PRC", "ROC", "ROK"]);

/** What people mean by names that are ambiguous or are no zone's. */
const MEANINGS = new Map(
  Object.entries({
    CST: "Asia/Shanghai or America/Chicago",
    IST: "Asia/Kolkata, Europe/Dublin or Asia/Jerusalem",
    BST: "Europe/London or Asia/Dhaka",
    AST: "America/Halifax or Asia/Riyadh",
    "EST EDT": "America/New_York",
    CDT: "America/Chicago",
    "MST MDT": "America/Denver or America/Phoenix",
    "PST PDT": "America/Los_Angeles",
    CEST: "Europe/Berlin",
    "AEST AEDT": "Australia/Sydney",
    JST: "Asia/Tokyo",
    KST: "Asia/Seoul",
    "CTT BEIJING ASIA/BEIJING": "Asia/Shanghai",
  }).flatMap(([names, zones]) => names.split(" ").map((name) => [name, zones] as const)),
);

/** The offset in text such as `+08:00` or `GMT-5`, where plus is east of Greenwich; undefined for other text. */
export function readOffset(text: string): number | undefined {
  if (/^(?:Z|UTC|GMT)$/i.test(text)) return 0;
  const [, sign, hours, minutes = 0, seconds = 0] = FIXED.exec(text) ?? [];
  const size = Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds) * SECOND;
  if (!sign || size > WIDEST_OFFSET) return undefined;
  return sign === "-" ? 0 - size : size;
}

function unknownZone(name: string): ScheduleError {
  const meant = MEANINGS.get(name.toUpperCase());
  if (meant) return new ScheduleError(`${quote(name)} does not name one time zone; write ${meant}`);
  const zones = zoneNames();
  const city = `/${name.split("/").at(-1)!.replaceAll(" ", "_").toLowerCase()}`;
  const hint = suggest(zones.find((zone) => zone.toLowerCase().endsWith(city)) ?? name, zones);
  return new ScheduleError(
    `${quote(name)} is not a time zone${hint || "; write an IANA name such as Europe/Berlin, or an offset such as +08:00"}`,
  );
}

const zoneNamed = cached(1000, (text) => {
  const name = text.trim();
  const fixed = readOffset(name);
  if (fixed !== undefined) return Zone.fixed(fixed);
  const misleading = /^[a-z]{3}$/i.test(name) && !PLAIN_SHORT_NAMES.has(name.toUpperCase());
  const table = misleading ? undefined : offsetTableOf(name);
  if (!table) throw unknownZone(name);
  return new Zone(table);
});

/** The zone with this IANA name or fixed offset. With no name it is UTC, never the host's zone. */
export function findZone(name: string | undefined): Zone {
  return name === undefined ? UTC : zoneNamed(name);
}
