import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { iso, rows } from "./support.js";

/** The times at which runs start after the misfire, and how many there are. */
function afterMisfire({ checkSchedule, compileSchedule, decideMisfire }, { trigger, instruction, remaining, ...row }) {
  const [due, now] = [Date.parse(row.due), Date.parse(row.now)];
  checkSchedule(trigger, instruction);
  const decision = decideMisfire(trigger, { anchor: 0 }, instruction, due, now);
  const schedule = compileSchedule(trigger, { anchor: 0, restart: decision.restart });
  const starts = { all: [due], once: [now], skip: [] }[decision.action];
  const wanted = (remaining ?? 100) + 1;
  for (let fire = decision.next; fire !== null && starts.length < wanted; fire = schedule.next(fire)) starts.push(fire);
  return { expect: starts.slice(0, 5).map(iso), remaining: starts.length === wanted ? null : starts.length };
}

describe.each([
  ["UTC", 0],
  ["Pacific/Chatham", -825],
  ["America/Los_Angeles", 480],
])("with the process in %s", (hostZone, offsetInJanuary) => {
  let carillon;

  // Loading the modules afresh empties their caches, which would otherwise hold the first zone's answers.
  beforeAll(async () => {
    vi.stubEnv("TZ", hostZone);
    expect(new Date(Date.UTC(2027, 0, 15)).getTimezoneOffset()).toBe(offsetInJanuary);
    vi.resetModules();
    carillon = {
      ...(await import("../../src/model/errors.js")),
      ...(await import("../../src/model/next-fire-times.js")),
      ...(await import("../../src/time/index.js")),
    };
  });
  afterAll(() => void vi.unstubAllEnvs());

  test.each(["cron", "unix", "triggers", "calendars", "dst", "differs", "reported"])("every row of %s", (file) => {
    for (const { id, trigger, after, count = 8, expect: times } of rows(file).filter((row) => row.expect)) {
      expect(carillon.nextFireTimes(trigger, { after, count }).map(iso), id).toEqual(times);
      const schedule = carillon.compileSchedule(trigger, { anchor: 0 });
      const last = times.length > 0 ? Date.parse(times.at(-1)) : null;
      expect(schedule.between(Date.parse(after), last ?? Date.parse(after)), id).toEqual({ count: times.length, last });
    }
  });

  test("every invalid row is refused", () => {
    for (const { id, trigger } of [...rows("invalid"), ...rows("reported").filter((row) => row.why)]) {
      expect(() => carillon.nextFireTimes(trigger), id).toThrow(carillon.CarillonError);
      expect(() => carillon.checkSchedule(trigger), id).toThrow(/field/);
    }
  });

  test("every row of misfire", () => {
    for (const row of rows("misfire")) {
      expect(afterMisfire(carillon, row), row.id).toEqual({ expect: row.expect, remaining: row.remaining });
    }
  });
});
