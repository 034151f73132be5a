import fc from "fast-check";
import { Temporal } from "temporal-polyfill";
import { expect, test } from "vitest";
import { DAY, firstDayOf, HOUR, MINUTE, monthOf } from "../../src/time/civil.js";
import { compileSchedule, explainInstant } from "../../src/time/index.js";
import { findZone } from "../../src/time/zone-names.js";
import { iso, rows } from "./support.js";

const settings = { seed: 20_270_314, numRuns: 400 };

// Changes at midnight, of half an hour, of two hours, twice a spring, and of a whole day (Apia, 2011).
const ZONES = [
  "America/New_York",
  "America/Havana",
  "America/Sao_Paulo",
  "America/Nuuk",
  "America/St_Johns",
  "Australia/Lord_Howe",
  "Antarctica/Troll",
  "Africa/Casablanca",
  "Asia/Gaza",
  "Pacific/Apia",
];

/** Clock changes according to Temporal, which shares no code with our table. It has Node's rules, so only the past. */
const changes = ZONES.flatMap((timeZone) => {
  const found = [];
  let time = Temporal.Instant.from("2004-01-01T00:00Z").toZonedDateTimeISO(timeZone);
  for (let next; (next = time.getTimeZoneTransition("next")) && next.year < 2026; time = next) {
    found.push({
      timeZone,
      at: next.epochMilliseconds,
      before: time.offsetNanoseconds / 1e6,
      after: next.offsetNanoseconds / 1e6,
    });
  }
  return found;
});

const clock = fc.constantFrom("00:00", "00:30", "01:00", "01:30", "02:00", "02:30", "03:00", "12:00", "23:00", "23:30");
const window = fc
  .tuple(clock, clock)
  .map((ends) => ends.sort((a, b) => a.localeCompare(b)))
  .map(([from, to]) => ({ from, to }));
const every = fc.constantFrom("7m", "30m", "1h", "5h", "24h", "1234567ms");
const weekdays = fc.subarray(["sun", "mon", "tue", "fri", "sat"], { minLength: 1, maxLength: 4 });
const kind = fc.oneof(
  fc.record({ cron: fc.constantFrom(...rows("unix").map((row) => row.trigger.cron)) }),
  fc.record({ cron: fc.constantFrom("0 0/20 * * * ?", "0 15,45 0-3,23 * * ?", "0 0 0 * * ?", "5 30 2 ? * SUN") }),
  fc.record({ every, repeat: fc.nat(500) }, { requiredKeys: ["every"] }),
  fc
    .tuple(window, every, fc.option(weekdays, { nil: undefined }))
    .map(([ends, every, days]) => ({ daily: { ...ends, every, days } })),
  fc.record({
    calendarInterval: fc.record({
      every: fc.integer({ min: 1, max: 3 }),
      unit: fc.constantFrom("hour", "day", "week", "month"),
    }),
  }),
);
const calendar = fc.oneof(
  fc.record({ weekly: weekdays }),
  fc.record({ monthly: fc.subarray([1, 7, 14, 28, 31]) }),
  fc.record({ daily: fc.record({ from: clock, to: clock }) }),
  fc.record({ cron: fc.constantFrom("* 0-14 * * * ?", "* * 1,2 ? * SUN", "* 0/2 * 1/2 * ?") }),
);
const halfHours = (most) => fc.nat(most).map((count) => count * 30 * MINUTE);

/** A schedule, and a stretch of time that starts shortly before a clock change in its zone. */
const cases = fc
  .tuple(
    kind,
    fc.array(calendar, { maxLength: 2 }),
    fc.constantFrom(...changes),
    halfHours(200),
    halfHours(3000),
    halfHours(600),
    fc.constantFrom(-1, 0, 1, 999),
  )
  .map(([spec, exclude, { timeZone, at }, lead, age, length, nudge]) => ({
    spec: { ...spec, exclude, timeZone },
    context: { anchor: at - age },
    after: at - lead + nudge,
    until: at - lead + length + 999,
  }));

function step(schedule, after, until) {
  const times = [];
  for (let fire = schedule.next(after); fire !== null && fire <= until; fire = schedule.next(fire)) {
    if (fire <= (times.at(-1) ?? after)) throw new Error(`${iso(fire)} is not after the time that was asked about`);
    times.push(fire);
  }
  return times;
}

test("next is after `after`, and stepping agrees with asking afresh", () => {
  fc.assert(
    fc.property(cases, fc.nat(), ({ spec, context, after, until }, pick) => {
      const times = step(compileSchedule(spec, context), after, until);
      const asked = times.map((fire, i) => {
        const previous = times[i - 1] ?? after;
        return compileSchedule(spec, context).next(previous + (pick % (fire - previous)));
      });
      expect(asked).toEqual(times);
      expect(times.toReversed().map((fire) => compileSchedule(spec, context).next(fire - 1))).toEqual(
        times.toReversed(),
      );
    }),
    settings,
  );
});

test("between agrees with stepping", () => {
  fc.assert(
    fc.property(cases, ({ spec, context, after, until }) => {
      const schedule = compileSchedule(spec, context);
      const times = step(schedule, after, until);
      expect(schedule.between(after, until)).toEqual({ count: times.length, last: times.at(-1) ?? null });
    }),
    settings,
  );
});

test("calendars take away just the instants that they cover", () => {
  fc.assert(
    fc.property(cases, ({ spec, context, after, until }) => {
      const bare = step(compileSchedule({ ...spec, exclude: [] }, context), after, until);
      const kept = bare.filter((instant) => !explainInstant(spec, context, instant).excludedBy);
      expect(step(compileSchedule(spec, context), after, until)).toEqual(kept);
    }),
    settings,
  );
});

test("no wall-clock time is lost or doubled at a clock change", () => {
  const hourSets = fc.oneof(fc.subarray([0, 1, 2, 3, 4, 22, 23], { minLength: 1 }), fc.constant([...Array(24).keys()]));
  fc.assert(
    fc.property(
      fc.constantFrom(...changes),
      hourSets,
      fc.subarray([0, 15, 30, 45], { minLength: 1 }),
      (change, hours, minutes) => {
        const { timeZone, at, before, after } = change;
        const expected = new Set<number>();
        for (let wall = Math.floor(at / DAY - 3) * DAY; wall < at + 3 * DAY; wall += 15 * MINUTE) {
          if (!hours.includes(Math.floor(wall / HOUR) % 24) || !minutes.includes((wall / MINUTE) % 60)) continue;
          const shown = [wall - before < at && wall - before, wall - after >= at && wall - after].filter(Boolean);
          for (const instant of hours.length === 24 ? shown : [shown[0] ?? at]) expected.add(instant);
        }
        const schedule = compileSchedule({ cron: `${minutes.join()} ${hours.join()} * * *`, timeZone }, { anchor: 0 });
        const near = [...expected].filter((instant) => instant > at - DAY && instant <= at + DAY);
        expect(step(schedule, at - DAY, at + DAY)).toEqual(near.sort((a, b) => a - b));
      },
    ),
    settings,
  );
});

test("the table has every clock change, to the millisecond", () => {
  expect(changes.length).toBeGreaterThan(300);
  for (const { timeZone, at, before, after } of changes) {
    const zone = findZone(timeZone);
    expect([zone.periodAt(at - 1).offset, zone.periodAt(at).offset], `${timeZone} ${iso(at)}`).toEqual([before, after]);
  }
});

test("month arithmetic agrees with Date from 1000 to 9999", () => {
  const wrong = [];
  for (let month = 1000 * 12; month < 10_000 * 12; month++) {
    const day = Date.UTC(Math.floor(month / 12), month % 12) / DAY;
    if (firstDayOf(month) !== day || monthOf(day) !== month || monthOf(day - 1) !== month - 1) wrong.push(month);
  }
  expect(wrong).toEqual([]);
});
