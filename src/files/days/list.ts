/** Reads dates that were pasted from a spreadsheet, a notice or a message: one or a range on each line, among any words. */
import { findDay, indexOfName, MONTHS } from "../../time/civil.js";
import { quote } from "../../time/spec.js";
import { type DayKind, FoundDays, refusal, saysMakeUp } from "./found.js";

const MONTH = `(?:${MONTHS.map((name) => `${name}|${name.slice(0, 3)}`).join("|")}|Sept)`;
const NTH = "(?:st|nd|rd|th)?";
const FORMS = [
  String.raw`(?<year>\d{4}) ?[-/.年] ?(?<month>\d\d?) ?[-/.月] ?(?<date>\d\d?)(?: ?[日号])?`,
  String.raw`(?<compact>(?:19|20|21)\d{6})`,
  String.raw`(?<first>\d\d?)(?<mark>[-/.]) ?(?<second>\d\d?)\k<mark> ?(?<lastYear>\d{4})`,
  String.raw`(?<named>(?:\d\d?${NTH}[-. ]{0,2}${MONTH}|\b${MONTH}\.? \d\d?${NTH})[-., ]{1,2}\d{4})`,
];
const TIME = String.raw`(?:[T ](?<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)(?: ?[AP]M)?(?<utc>Z|\+00:?00)?(?:[+-]\d\d:\d\d)?)?`;
const DATE = new RegExp(String.raw`(?<!\d)(?:${FORMS.join("|")})(?!\d)${TIME}`, "gi");

const THROUGH = String.raw`(?:\.{2,3}|-{1,2}|[~〜/至到]|to|through|until)`;
/** A weekday may follow the first date of a range, in brackets. */
const RANGE = new RegExp(String.raw`^ ?(?:\([^)]{0,12}\))? ?${THROUGH} ?(?:[a-z]{3,6}day,? )?$`, "i");
/** A day without its year, and a spreadsheet's number for a date. */
const PART_OF_A_DATE = new RegExp(
  String.raw`(?<!\d)\d\d?(?:[-/]|\.(?=\d\d?\.)|月)\d\d?(?!\d)|\d[- ]${MONTH}\b|\b${MONTH} \d\d?(?!\d)`,
  "i",
);
const ONLY_A_NUMBER = /(?:^|[\t,;])[" ]*\d{5,}(?:\.0+)?[" ]*(?:$|[\t,;])/;
/** In what is left of a line once each of its dates is replaced by a line break. */
const HALF_A_RANGE = new RegExp(
  String.raw`\n ?(?:\([^)]{0,12}\))? ?(?:${THROUGH}|、) ?\d|\d日? ?(?:${THROUGH}|&|and) ?\n`,
  "i",
);
const REMARK = /^\W*#|\b(?:exported|generated|printed|updated|as of)\b|导出|生成|更新于/i;

interface Line {
  number: number;
  text: string;
  dates: RegExpExecArray[];
}

const faultAt = ({ number }: Line, message: string): Error => refusal(`line ${number}: ${message}`);

function readLines(text: string): Line[] {
  return text.split(/\r\n?|\n/).map((raw, i) => {
    const tidy = raw
      .normalize("NFKC")
      .replace(/\p{Cf}/gu, "")
      .replace(/[‐-―−]/g, "-")
      .replace(/ +/g, " ")
      .trim();
    return { number: i + 1, text: tidy, dates: REMARK.test(tidy) ? [] : [...tidy.matchAll(DATE)] };
  });
}

/** Whether 1/10/2027 has its day first, as far as the other dates of that form show. Undefined if they do not. */
function isDayFirst(lines: Line[]): boolean | undefined {
  const all = lines.flatMap(({ dates }) => dates.map(({ groups }) => groups!));
  const [dayFirst, monthFirst] = ["first", "second"].map((part) => all.some((date) => Number(date[part]) > 12));
  return dayFirst === monthFirst ? undefined : dayFirst;
}

function partsOf(line: Line, match: RegExpExecArray, dayFirst: boolean | undefined): (string | number | undefined)[] {
  const { year, month, date, compact, first, mark, second, lastYear, named } = match.groups!;
  if (compact) return [compact.slice(0, 4), compact.slice(4, 6), compact.slice(6)];
  if (named) {
    const [day, fullYear] = named.match(/\d+/g)!;
    return [fullYear, indexOfName(MONTHS, new RegExp(MONTH, "i").exec(named)![0]) + 1, day];
  }
  if (!first) return [year, month, date];
  // Wherever dates are written with dots, the day comes first.
  const order = dayFirst ?? (mark === "." || Number(first) === Number(second) || undefined);
  if (order !== undefined) return order ? [lastYear, second, first] : [lastYear, first, second];
  throw faultAt(line, `${quote(match[0])} could have its day or its month first; write the year first, as 2027-10-01`);
}

function dayOfMatch(line: Line, match: RegExpExecArray, dayFirst: boolean | undefined): number {
  const { time = "", utc } = match.groups!;
  if (utc && /[1-9]/.test(time))
    throw faultAt(line, `${quote(match[0])} is a time in UTC, whose day depends on the zone; write only the date`);
  const [year, month, date] = partsOf(line, match, dayFirst).map(Number) as [number, number, number];
  const day = year >= 1000 ? findDay(year, month, date) : undefined;
  if (day === undefined) throw faultAt(line, `${quote(match[0])} is not a date that exists`);
  return day;
}

/** `isAlone`: no other line has a date, so this one is a list and not a row of a table. */
function spansOf(line: Line, dayFirst: boolean | undefined, isAlone: boolean): [first: number, last: number][] {
  const spans: [number, number][] = [];
  let end = 0;
  for (const match of line.dates) {
    const day = dayOfMatch(line, match, dayFirst);
    const previous = spans.at(-1);
    if (!previous || !RANGE.test(line.text.slice(end, match.index))) spans.push([day, day]);
    else if (day >= previous[1]) previous[1] = day;
    else throw faultAt(line, `${quote(line.text)} ends before it starts`);
    end = match.index + match[0].length;
  }
  const couldBeColumns = line.dates.length === 2 && spans.length === 2 && (!isAlone || line.text.includes("\t"));
  if (!couldBeColumns || spans[1]![0] - spans[0]![0] <= 1) return spans;
  throw faultAt(
    line,
    `${quote(line.text)} could be two days or a range; write each on its own line, or join them with ..`,
  );
}

/** A heading such as "Make-up days" holds for the lines below it. A table's row of headings does not. */
function kindUnder(heading: string): DayKind | undefined {
  if (/\p{L}.*[\t,;|].*\p{L}/u.test(heading)) return undefined;
  const [isOff, isWorked] = [/holiday|days off|假/i.test(heading), /make[- ]?up|[补補上]班/i.test(heading)];
  return isOff === isWorked ? undefined : isOff ? "holidays" : "makeUp";
}

export function readDateList(text: string, given: DayKind): FoundDays {
  const lines = readLines(text);
  const dated = lines.filter(({ dates }) => dates.length > 0);
  if ([/\btrue\b/i, /\bfalse\b/i].every((word) => dated.some((line) => word.test(line.text))))
    throw refusal("has a column of true and false, which may tell holidays from working days; give each kind apart");
  const dayFirst = isDayFirst(dated);
  const found = new FoundDays();
  let section = given;
  for (const line of lines) {
    const rest = line.text.replace(DATE, "\n");
    const hasUnreadDate =
      PART_OF_A_DATE.test(rest) || (line.dates.length > 0 ? HALF_A_RANGE : ONLY_A_NUMBER).test(rest);
    if (hasUnreadDate && !REMARK.test(line.text))
      throw faultAt(line, `${quote(line.text)} has a date that is not written in full; write it as 2027-10-01`);
    if (/^(?:BEGIN:V|DTSTAMP)/.test(line.text))
      throw faultAt(line, "is part of an .ics file, which must start with BEGIN:VCALENDAR");
    if (line.dates.length > 0) {
      const kind = saysMakeUp(rest) ? "makeUp" : section;
      for (const [first, last] of spansOf(line, dayFirst, dated.length === 1)) found.add(kind, first, last);
    } else if (/[\p{L}\p{N}]/u.test(line.text)) {
      // A list that was given as make-up days may well have "holidays" in its title.
      if (given === "holidays") section = kindUnder(line.text) ?? section;
      found.notes.add(`line ${line.number}: ${quote(line.text)} was taken for a heading or a remark`);
    }
  }
  return found;
}
