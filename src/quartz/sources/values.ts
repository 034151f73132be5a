/** Reads the text of settings as Java would, or says where it cannot. */
import { findIana } from "windows-iana";
import type { Setting } from "../../files/properties.js";
import { faultAt } from "../../files/text.js";
import { hasOffset } from "../../importing/cutover.js";
import { Unsupported } from "../../importing/unsupported.js";
import { parseInstant } from "../../time/index.js";
import { ScheduleError } from "../../time/spec.js";
import { findZone } from "../../time/zone-names.js";
import { fromWall, ianaZone } from "../java/time.js";
import type { HostZone } from "../model.js";

/** Lets a reader take a setting that may be absent. */
export function optional<T>(read: (setting: Setting) => T): (setting: Setting | undefined) => T | undefined {
  return (setting) => {
    if (!setting) return undefined;
    try {
      return read(setting);
    } catch (error) {
      const ours = error instanceof ScheduleError || error instanceof Unsupported;
      throw ours ? faultAt(setting.where, error.message) : error;
    }
  };
}

export const integerOf = optional(({ value, where }) => {
  if (/^[-+]?\d{1,15}$/.test(value)) return Number(value);
  throw faultAt(where, `"${value}" is not a whole number`);
});

export const booleanOf = optional(({ value, where }) => {
  if (/^(?:true|on|yes|1)$/i.test(value)) return true;
  if (/^(?:false|off|no|0)$/i.test(value)) return false;
  throw faultAt(where, `"${value}" is neither true nor false`);
});

export const zoneOf = optional(({ value }) => ianaZone(value));

/** .NET takes Windows' names too, such as `China Standard Time`. */
export const dotNetZoneOf = optional(({ value }) => {
  const [zone = value] = value === "UTC" ? [] : findIana(value, "001");
  findZone(zone);
  return zone;
});

/** Of text that `parseInstant` accepts. */
export function instantOf(setting: Setting | undefined, hostZone: HostZone): number | undefined {
  return optional(({ value, where }) => {
    // Quartz 1's DTD has times such as `2008-06-01 7:30:00 PM`.
    const on24Hours = (_: string, hour: string, rest: string, half: string): string =>
      ` ${String((Number(hour) % 12) + (/p/i.test(half) ? 12 : 0)).padStart(2, "0")}${rest}`;
    const time = parseInstant(value.replace(/ (\d\d?)(:\d\d:\d\d) ([ap])m$/i, on24Hours));
    return hasOffset(value) ? time : fromWall(time, hostZone(`${where}: the time ${value}`));
  })(setting);
}
