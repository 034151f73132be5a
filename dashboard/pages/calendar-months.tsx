import { type ReactNode, useState } from "react";
import type { Calendar } from "../../src/model/calendar.js";
import { firstDayOf, formatDate, lengthOf, monthNumber, weekdayOf } from "../../src/time/civil.js";
import { useRead } from "../app/queries.js";
import { DAY, now } from "../app/time.js";
import { errorText, t } from "../app/words.js";

type Mark = "holiday" | "off" | "partly" | "make-up";

const MONDAY = 4;
export const dayName = (day: number, options: Intl.DateTimeFormatOptions): string =>
  new Date(day * DAY).toLocaleDateString(t("en", "zh-CN"), { ...options, timeZone: "UTC" });

/** Some seven days from a Monday, for the names of the weekdays. */
export const A_WEEK = Array.from({ length: 7 }, (_, i) => MONDAY + i);

function markNames({ workingDays }: Calendar): Partial<Record<Mark, string>> {
  return workingDays
    ? {
        holiday: t("Holiday", "节假日"),
        off: t("Not worked", "休息日"),
        "make-up": t("Make-up working day", "调休上班"),
      }
    : { holiday: t("Excluded", "已排除"), partly: t("Partly excluded", "部分时段排除") };
}

/** A stored date may lack its leading zeros. */
const inFull = (dates: string[] = []): string[] => dates.map((date) => date.trim().replace(/-(?=\d\b)/g, "-0"));

function Month({ month, marks, calendar }: { month: number; marks: Map<string, Mark>; calendar: Calendar }): ReactNode {
  const first = firstDayOf(month);
  const names = markNames(calendar);
  const name = dayName(first, { month: "long" });
  const blanks = (weekdayOf(first) + 6) % 7;
  return (
    <div className="month" role="group" aria-label={name}>
      <b>{name}</b>
      {A_WEEK.map((day) => (
        <small key={day} className="faint" aria-hidden>
          {dayName(day, { weekday: "narrow" })}
        </small>
      ))}
      {blanks > 0 && <span style={{ gridColumn: `span ${blanks}` }} />}
      {Array.from({ length: lengthOf(month) }, (_, i) => {
        const date = formatDate(first + i);
        const mark = marks.get(date);
        return (
          <time key={date} dateTime={date} className={mark} title={mark ? `${date}: ${names[mark]}` : date}>
            {i + 1}
          </time>
        );
      })}
    </div>
  );
}

/** A year of a calendar, which need not be stored. The scheduler says which days it excludes. */
export function Months({ calendar }: { calendar: Calendar }): ReactNode {
  const { workingDays, dates } = calendar;
  const holidays = inFull(workingDays?.holidays ?? dates);
  const thisYear = new Date(now()).getUTCFullYear();
  const listedYears = holidays.map((date) => parseInt(date)).filter((each) => each >= thisYear);
  const [chosenYear, setYear] = useState<number>();
  const year = chosenYear ?? (listedYears.length > 0 ? Math.min(...listedYears) : thisYear);
  const preview = useRead("calendars.preview", { definition: calendar, year }, "never");

  const marks = new Map<string, Mark>();
  const mark = (all: string[] = [], as: Mark): void => all.forEach((date) => marks.set(date, as));
  mark(preview.data?.excluded, workingDays ? "off" : "holiday");
  mark(preview.data?.partlyExcluded, "partly");
  mark(
    inFull(workingDays?.holidays).filter((date) => marks.has(date)),
    "holiday",
  );
  mark(inFull(workingDays?.makeUp), "make-up");
  const hasNone = (workingDays ?? dates) && !holidays.some((date) => date.startsWith(`${year}-`));

  return (
    <div className="months">
      <div className="actions">
        <button type="button" aria-label={t("The year before", "上一年")} onClick={() => setYear(year - 1)}>
          ←
        </button>
        <b>{year}</b>
        <button type="button" aria-label={t("The year after", "下一年")} onClick={() => setYear(year + 1)}>
          →
        </button>
        {Object.entries(markNames(calendar)).map(([each, name]) => (
          <small key={each} className="key">
            <span className={each}>1</span> {name}
          </small>
        ))}
      </div>
      {preview.error ? (
        <p className="notice bad">{errorText(preview.error.issues[0]?.message ?? preview.error.message)}</p>
      ) : (
        <>
          {hasNone && <p className="faint">{t(`It lists no holiday in ${year}.`, `没有列出 ${year} 年的节假日。`)}</p>}
          <div className="year">
            {Array.from({ length: 12 }, (_, i) => (
              <Month key={i} month={monthNumber(year, i + 1)} marks={marks} calendar={calendar} />
            ))}
          </div>
        </>
      )}
    </div>
  );
}
