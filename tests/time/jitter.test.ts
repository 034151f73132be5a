import fc from "fast-check";
import { expect, test } from "vitest";
import { compileSchedule, explainInstant } from "../../src/time/index.js";
import { Jitter, Leeway } from "../../src/time/jitter.js";

// Berlin's clocks go forward 25 hours later.
const START = Date.parse("2027-03-27T00:00:00Z");

const cases = fc.record({
  spec: fc.record({
    every: fc.constantFrom("1700ms", "1m", "47m"),
    jitter: fc.constantFrom("500ms", "10s", "50m", "30h"),
    timeZone: fc.constant("Europe/Berlin"),
    endAt: fc.constantFrom(undefined, "2027-03-28T03:00:05", "2027-03-28"),
    exclude: fc.subarray([{ daily: { from: "02:01", to: "04:00" } }, { weekly: ["MON"] }, { cron: "*/20 * * * *" }]),
  }),
  share: fc.constantFrom(0, 0.37, 0.999999),
  from: fc.integer({ min: START, max: START + 48 * 3_600_000 }),
});

test("a run starts within its jitter, in order, and before the end or any excluded time", () => {
  const property = fc.property(cases, ({ spec, share, from }) => {
    const context = { anchor: START };
    const leeway = new Leeway(spec, undefined);
    const jitter = new Jitter(share, leeway.most, leeway);
    const schedule = compileSchedule(spec, context);
    const allowed = compileSchedule({ ...spec, every: "1ms" }, context);
    let previous = -Infinity;
    for (let i = 0, instant = schedule.next(from); i < 20 && instant !== null; i++, instant = schedule.next(instant)) {
      const start = jitter.startOf(instant);
      expect(start).toBeGreaterThanOrEqual(Math.max(instant, previous));
      expect(start - instant).toBeLessThanOrEqual(jitter.offset);
      expect(allowed.between(instant, start).count).toBe(start - instant);
      expect(explainInstant(spec, context, start).excludedBy).toBeNull();
      const far = leeway.most + 1000;
      if (allowed.between(instant, instant + far).count === far) expect(start - instant).toBe(jitter.offset);
      expect([jitter.instantAt(start - 1) < instant, jitter.instantAt(start) >= instant]).toEqual([true, true]);
      previous = start;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a series is split into ranges that give each instant its own leeway", () => {
  const leeway = new Leeway(
    { jitter: "10s", exclude: [{ daily: { from: "00:01", to: "00:01:00.100" } }], endAt: "2027-03-27T00:02" },
    undefined,
  );
  const found = [...leeway.ranges(START + 200, 400, 300)].flatMap(({ count, first, last }) =>
    Array.from({ length: count }, (_, i) => first + (i * (last - first)) / (count - 1 || 1)),
  );
  expect(found).toEqual(Array.from({ length: 300 }, (_, i) => leeway.at(START + 200 + 400 * i)));
  expect([found[0], found[140], found[149], found[150]]).toEqual([10_000, 2800, 0, 10_000]);
});
