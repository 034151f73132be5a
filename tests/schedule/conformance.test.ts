import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { CarillonError } from "../../src/model/errors.js";
import { nextFireTimes } from "../../src/model/next-fire-times.js";
import { checkSchedule, compileSchedule, decideMisfire } from "../../src/schedule/index.js";

function rows(file) {
  const text = readFileSync(new URL(`fixtures/${file}.jsonl`, import.meta.url), "utf8");
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

const iso = (time) => new Date(time).toISOString();

/** The times at which runs start after the misfire, and how many there are. */
function afterMisfire({ trigger, instruction, remaining, ...row }) {
  const [due, now] = [Date.parse(row.due), Date.parse(row.now)];
  checkSchedule(trigger, instruction);
  const decision = decideMisfire(trigger, { anchor: 0 }, instruction, due, now);
  const schedule = compileSchedule(trigger, { anchor: 0, restart: decision.restart });
  const starts = { all: [due], once: [now], skip: [] }[decision.action];
  const wanted = (remaining ?? 100) + 1;
  for (let fire = decision.next; fire !== null && starts.length < wanted; fire = schedule.next(fire)) starts.push(fire);
  return { expect: starts.slice(0, 5).map(iso), remaining: starts.length === wanted ? null : starts.length };
}

describe("conformance", () => {
  test.each(["cron", "unix", "triggers", "calendars", "dst", "differs", "reported"])("every row of %s", (file) => {
    for (const { id, trigger, after, count = 8, expect: times } of rows(file).filter((row) => row.expect)) {
      expect(nextFireTimes(trigger, { after, count }).map(iso), id).toEqual(times);
      const schedule = compileSchedule(trigger, { anchor: 0 });
      const last = times.length > 0 ? Date.parse(times.at(-1)) : null;
      expect(schedule.between(Date.parse(after), last ?? Date.parse(after)), id).toEqual({ count: times.length, last });
    }
  });

  test("every invalid row is refused", () => {
    for (const { id, trigger } of [...rows("invalid"), ...rows("reported").filter((row) => row.why)]) {
      expect(() => nextFireTimes(trigger), id).toThrow(CarillonError);
      expect(() => checkSchedule(trigger), id).toThrow(/field/);
    }
  });

  test("every row of misfire", () => {
    for (const row of rows("misfire")) {
      expect(afterMisfire(row), row.id).toEqual({ expect: row.expect, remaining: row.remaining });
    }
  });
});
