/** What the readers of a list of dates and of an .ics file share. */
import { CarillonError } from "../../model/errors.js";
import { LIMITS } from "../../model/limits.js";

export type DayKind = "holidays" | "makeUp";

const MAKE_UP =
  /[补補]班|(?<![不无])上班|(?:^|[\s,;|("'])班(?:$|[\s,;|)"'])|make[- ]?up|(?<!non[- ]?|not a )work(?:ing )?day\b/i;

/** Whether the words beside a date say that it is worked. 调休 does not, as it is said of both kinds of day. */
export const saysMakeUp = (text: string): boolean => MAKE_UP.test(text.normalize("NFKC"));

export const refusal = (message: string): CarillonError => new CarillonError("invalid", message);

export class FoundDays {
  readonly holidays = new Set<number>();
  readonly makeUp = new Set<number>();
  /** What was passed over, in words for the user. */
  readonly notes = new Set<string>();

  add(kind: DayKind, first: number, last: number): void {
    for (let day = first; day <= last; day++) {
      if (this[kind].add(day).size > LIMITS.calendarDates)
        throw refusal(`has more than the limit of ${LIMITS.calendarDates} dates`);
    }
  }
}
