import cronstrue from "cronstrue";
import "cronstrue/locales/zh_CN.js";
import { type Field, FIELDS, parseRange, parseTerm } from "./cron-field.js";
import { splitCron } from "./cron-parser.js";

export type Language = "en" | "zh";

const WORDS = {
  en: { locale: "en", also: "; ", nearestWeekday: " (or the nearest weekday)" },
  zh: { locale: "zh_CN", also: "；", nearestWeekday: "（或最近的工作日）" },
};

/** Rewrites a field in the forms that cronstrue reads rightly. */
function simplify(field: Field & { cycle: number }, text: string): string {
  const terms = text.split(",").map((term) => {
    if (!term.includes("/")) return term;
    // `*/45` is not "every 45 minutes": a step that does not divide its field is spelled out.
    if (field.cycle % parseRange(field, term).step === 0) return term.replace(/^\//, "*/");
    return [...new Set(parseTerm(field, term))].map((value) => value + field.min).join(",");
  });
  return terms.join(",");
}

/** Cuts names to three letters, keeping the L of `FRIDAYL`. No weekday's name ends in L, but April's does. */
function shortenNames(text: string, keepLast: boolean): string {
  return text.replace(/([A-Z]{3})[A-Z]*/g, (name, short: string) =>
    keepLast && name.endsWith("L") ? `${short}L` : short,
  );
}

/** cronstrue takes a W day only on its own. */
function splitDates(text: string): string[] {
  const terms = text.split(",").map((term) => term.replace(/^\//, "*/").replace(/^L-0+(?=W?$)/, "L"));
  const plain = terms.filter((term) => !term.endsWith("W")).join(",");
  return [plain, ...terms.filter((term) => term.endsWith("W"))].filter(Boolean);
}

/** `expression` must be valid. */
export function describeCron(expression: string, language: Language): string {
  const { locale, also, nearestWeekday } = WORDS[language];
  const fields = splitCron(expression).map((field) => field.toUpperCase());
  const unix = fields.length === 5;
  const [second, minute, hour, date, month, weekday, year = "*"] = unix ? ["0", ...fields] : fields;
  const time = [simplify(FIELDS.second, second!), simplify(FIELDS.minute, minute!), simplify(FIELDS.hour, hour!)];
  const rest = [
    simplify(FIELDS.month, shortenNames(month!, false)),
    simplify(unix ? FIELDS.unixWeekday : FIELDS.quartzWeekday, shortenNames(weekday!, true)),
    year.replace(/(^|,)\//g, "$1*/"),
  ];
  const options = {
    locale,
    use24HourTimeFormat: true,
    dayOfWeekStartIndexZero: unix,
    logicalAndDayFields: date![0] === "*" || weekday![0] === "*",
  };
  const sentences = splitDates(date!).map((dates) => {
    const counted = /^L-\d+W$/.test(dates);
    const text = cronstrue.toString([...time, counted ? dates.slice(0, -1) : dates, ...rest].join(" "), options);
    return counted ? text + nearestWeekday : text;
  });
  return sentences.join(also);
}
