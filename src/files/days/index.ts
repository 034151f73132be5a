/** Holidays and make-up days, from a list of dates or an .ics file. The dashboard runs this too, so it uses nothing of Node. */
import { formatDate } from "../../time/civil.js";
import { type DayKind, refusal } from "./found.js";
import { readDateList } from "./list.js";

export type { DayKind };
export type Days = Record<DayKind | "notes", string[]>;

/** Characters. */
export const LONGEST_DAYS_TEXT = 4 * 1024 * 1024;
const YEARS_OF_REPEATS = 10;

export const isIcs = (text: string): boolean => /^\s*BEGIN:VCALENDAR/i.test(text);

/** `kind` is what the text was given as, and holds for the days of which it does not say. Both lists come in order. */
export async function readDays(text: string, kind: DayKind, thisYear: number): Promise<Days> {
  if (text.length > LONGEST_DAYS_TEXT) throw refusal(`is longer than the limit of ${LONGEST_DAYS_TEXT} characters`);
  // What was lost may be the very word that marks a day as worked.
  if (/[\ufffd\0]/.test(text)) throw refusal("is not text in UTF-8; save it as CSV UTF-8 or .ics, or paste its dates");
  const found = isIcs(text)
    ? (await import("./ics.js")).readIcs(text.trim(), thisYear + YEARS_OF_REPEATS)
    : readDateList(text, kind);
  const [holidays, makeUp] = [found.holidays, found.makeUp].map((days) => [...days].map(formatDate).sort());
  const notes = [...found.notes];
  // In an .ics file that marks its make-up days, the others are holidays whatever it was given as.
  return kind === "makeUp" && isIcs(text) && makeUp!.length === 0
    ? { holidays: [], makeUp: holidays!, notes }
    : { holidays: holidays!, makeUp: makeUp!, notes };
}
