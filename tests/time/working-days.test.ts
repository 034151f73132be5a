import { expect, test } from "vitest";
import { readDays } from "../../src/files/days/index.js";
import { nextFireTimes } from "../../src/index.js";
import { startKit } from "../scheduler/kit.js";

// The 1st is a Friday.
const office = { workingDays: { holidays: ["2027-10-01", "2027-10-04", "2027-10-05"], makeUp: ["2027-10-09"] } };
const datesOf = (trigger: object, calendar: object = office) =>
  nextFireTimes({ ...trigger, exclude: [calendar] }, { after: "2027-09-30T23:00Z", count: 5 }).map((time) =>
    time.getUTCDate(),
  );

test.each([
  { cron: "0 9 * * *" },
  { cron: "0 9 * * MON-FRI" },
  { cron: "0 9 * * 1,2,3,4,5" },
  { cron: "0 0 9 ? * 2-6 *" },
  { daily: { from: "09:00", to: "09:30", every: "1h", days: ["MON", "TUE", "WED", "THU", "FRI"] } },
])("%j fires on every working day, the make-up Saturday included", (trigger) => {
  expect(datesOf(trigger)).toEqual([6, 7, 8, 9, 11]);
});

test("a schedule for only some weekdays gains no day, and a week may be another", () => {
  expect(datesOf({ cron: "0 9 * * MON,FRI" })).toEqual([8, 11, 15, 18, 22]);
  const week = { workingDays: { week: ["SUN", "MON", "TUE", "WED", "THU"], makeUp: ["2027-10-01"] } };
  expect(datesOf({ cron: "0 9 * * SUN-THU" }, week)).toEqual([1, 3, 4, 5, 6]);
  expect(datesOf({ cron: "0 9 * * MON-FRI" }, week)).toEqual([1, 4, 5, 6, 7]);
});

test("a Monday-to-Friday job runs on a make-up Saturday that its calendar gains, and is explained", async () => {
  const { s, calls } = await startKit("memory:", { now: "2027-10-08T12:00:00Z" });
  await s.calendars.put("office", { dates: ["2027-10-01"] });
  await s.jobs.put({ name: "work", triggers: [{ cron: "0 9 * * MON-FRI", exclude: ["office"] }] });
  await expect(s.calendars.put("office", { dates: ["2027-10-01"], except: ["2027-10-09"] })).rejects.toThrow(
    /except\[0\]: "2027-10-09" is not excluded.*workingDays/,
  );
  await expect(
    s.calendars.put("office", { workingDays: { holidays: ["2027-10-09"], makeUp: ["2027-10-9"] } }),
  ).rejects.toThrow("is a holiday too");
  await s.calendars.put("office", office);
  expect((await s.jobs.glance(["work"]))[0].triggers[0].words).toBe("At 09:00, on the working days of office (UTC)");
  await s.advance("2d");
  expect(calls).toHaveLength(1);
  const why = async (time: string) => (await s.jobs.explain("work", { at: time })).answers.map(({ code }) => code);
  expect([await why("2027-10-09 09:00"), await why("2027-10-10 09:00")]).toEqual([["ran"], ["excluded"]]);
  const { excluded } = await s.calendars.preview(office, 2027);
  expect(excluded.filter((date) => /^2027-10-(0|10)/.test(date)).map((date) => +date.slice(8))).toEqual([
    1, 2, 3, 4, 5, 10,
  ]);
});

const read = (text: string) => readDays(text, "holidays", 2027);

test.each([
  "2027-10-01\n2027-10-02\n2027-10-13\n",
  "Holidays 2027\r\n\r\nDate\tName\r\n2027/10/1\tNational Day\r\n2027/10/2\t\r\n2027/10/13\tMay Day, 2nd\r\n",
  "2027年10月1日（周五）至2027年10月2日，共2天\n２０２７．１０．１３",
  "2027-10-01, 2027-10-02, 20271013",
  "2027-10-01 – 2027-10-02\n2027-10-13 00:00:00\nExported 2026-12-01",
  "1/10/2027\n2/10/2027\n13/10/2027",
  "10/1/2027\n10/2/2027\n10/13/2027",
  '"Friday, October 1st, 2027"\n2 Oct 2027\n13-Oct-2027',
])("the list %j is read", async (text) => {
  expect(await read(text)).toMatchObject({ holidays: ["2027-10-01", "2027-10-02", "2027-10-13"], makeUp: [] });
});

test.each([
  ["2027-10-01\n1/10/2027", 'line 2: "1/10/2027" could have its day or its month first'],
  ["2027-02-30", "is not a date that exists"],
  ["2027-10-01\t2027-10-07", "could be two days or a range"],
  ["2027年10月1日至7日", "not written in full"],
  ["1-7 Oct 2027", "not written in full"],
  ["10/1/27", "not written in full"],
  ["46661", "not written in full"],
  ["2027-09-30T16:00:00Z", "is a time in UTC"],
  ["2027-10-01,true\n2027-10-09,false", "true and false"],
  ["1000-01-01..9999-12-31", "limit of 20000 dates"],
  ["2027-10-09 \ufffd\ufffd", "UTF-8"],
  ["BEGIN:VCALENDAR\nBEGIN:VEVENT", "is not a valid iCalendar file"],
])("%j is refused: %s", async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

test("make-up days are known by the words beside or above them, or by where they were given", async () => {
  const both = { holidays: ["2027-10-01"], makeUp: ["2027-10-09"] };
  expect(await read("2027-10-01,放假调休\n2027-10-09,补班")).toMatchObject(both);
  expect(await read("date,workday\n2027-10-01,non-working day\nMake-up days:\n2027-10-09")).toMatchObject(both);
  expect(await readDays("2027-10-09", "makeUp", 2027)).toMatchObject({ holidays: [], makeUp: ["2027-10-09"] });
});

const ics = (...events: string[]) =>
  [
    "BEGIN:VCALENDAR",
    ...events.flatMap((event) => ["BEGIN:VEVENT", ...event.split("|"), "END:VEVENT"]),
    "END:VCALENDAR",
  ].join("\r\n");

test.each([
  ["节假日\\n如需隐藏节假日，请前往 Google 日历的“设置”> 中国节假日", false],
  [
    "Data comemorativa\\nPara ocultar as datas comemorativas\\, acesse Configurações do Google Agenda > Feriados no Brasil",
    false,
  ],
  ["祭日\\n祭日を非表示にするには、Google カレンダーの [設定] > [日本の祝日] に移動| してください", false],
  ["기념일\\n기념일을 숨기려면 Google Calendar 설정 > 대한민국의 휴일 캘린더로 이동하세요.", false],
  [
    "Gedenktag in Bayern\\nWenn Sie Gedenktage ausblenden möchten\\, rufen Sie die Google Kalender-Einstellungen auf\u00a0> Feiertage in Deutschland",
    false,
  ],
  ["Día festivo\\nLa fecha es provisional y puede cambiar.", true],
  ["节日\\n全公司放假", true],
  ["Office closed\\nSee <b>Google Drive</b> > Policies", true],
])("an event described as %s is a day off: %s", async (description, isOff) => {
  const { holidays } = await read(
    ics("DTSTART;VALUE=DATE:20270101", `DTSTART;VALUE=DATE:20270102|DESCRIPTION:${description}`),
  );
  expect(holidays.includes("2027-01-02")).toBe(isOff);
});

test("an .ics file gives its whole days, and says what it leaves out", async () => {
  const days = await read(
    ics(
      "SUMMARY:国庆节 假期|DTSTART;VALUE=DATE:20271001|DTEND;VALUE=DATE:20271003",
      "SUMMARY:国庆节 补| 班|DTSTART:20271009T090000|DTEND:20271009T180000",
      "SUMMARY:Outlook|DTSTART;TZID=China Standard Time:20271004T000000|DTEND;TZID=China Standard Time:20271005T000000",
      "SUMMARY:Meeting|DTSTART:20271011T090000|DTEND:20271011T100000",
      "SUMMARY:Halloween|DTSTART;VALUE=DATE:20271031|DESCRIPTION:Observance\\nTo hide observances\\, go to Google Calendar Settings > Holidays in United States",
      "UID:a|SUMMARY:Yearly|DTSTART;VALUE=DATE:20351225|RRULE:FREQ=YEARLY|EXDATE;VALUE=DATE:20361225",
      "UID:a|SUMMARY:Yearly|RECURRENCE-ID;VALUE=DATE:20371225|DTSTART;VALUE=DATE:20371226",
      "UID:b|SUMMARY:Listed|DTSTART;VALUE=DATE:20280101|RDATE;VALUE=DATE:20280501",
    ),
  );
  expect(days).toEqual({
    holidays: ["2027-10-01", "2027-10-02", "2027-10-04", "2028-01-01", "2028-05-01", "2035-12-25", "2037-12-26"],
    makeUp: ["2027-10-09"],
    notes: [
      '"Meeting" is only part of a day, and was left out',
      '"Halloween" is not marked as a day off, and was left out',
      "events that repeat were followed up to 2037-12-31",
    ],
  });
  const apple = ics(
    "SUMMARY:秋分|DTSTART;VALUE=DATE:20270923",
    "SUMMARY:a|DTSTART;VALUE=DATE:20271001|X-APPLE-SPECIAL-DAY:WORK-HOLIDAY",
    "SUMMARY:b|DTSTART;VALUE=DATE:20271009|X-APPLE-SPECIAL-DAY:ALTERNATE-WORKDAY",
  );
  expect(await read(apple)).toMatchObject({ holidays: ["2027-10-01"], makeUp: ["2027-10-09"] });
  const utc = ics("SUMMARY:a|DTSTART:20270930T160000Z|DTEND:20271001T160000Z");
  await expect(read(utc)).rejects.toThrow("has a time in UTC");
  expect((await read(utc.replace("\r\n", "\r\nX-WR-TIMEZONE:Asia/Shanghai\r\n"))).holidays).toEqual(["2027-10-01"]);
});
