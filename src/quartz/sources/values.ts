/** Reads the text of settings as Java would, or says where it cannot. */
import type { Setting } from "../../files/properties.js";
import { faultAt } from "../../files/text.js";
import { parseInstant } from "../../time/index.js";
import { ScheduleError } from "../../time/spec.js";
import { fromWall, ianaZone } from "../java/time.js";
import { type HostZone, Unsupported } from "../model.js";

/** Lets a reader take a setting that may be absent. */
function optional<T>(read: (setting: Setting) => T): (setting: Setting | undefined) => T | undefined {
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

/** Of text that `parseInstant` accepts. */
export const hasOffset = (text: string): boolean => /:.*[-+ZUG]/i.test(text);

export function instantOf(setting: Setting | undefined, hostZone: HostZone): number | undefined {
  return optional(({ value, where }) => {
    const time = parseInstant(value);
    return hasOffset(value) ? time : fromWall(time, hostZone(`${where}: the time ${value}`));
  })(setting);
}
