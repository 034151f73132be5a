import fc from "fast-check";
import { expect, it } from "vitest";
import { Unsupported } from "../../src/importing/unsupported.js";
import { readCalendar } from "../../src/quartz/java/calendars.js";
import { readJobData } from "../../src/quartz/java/data.js";

const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");
const name = (text) => Buffer.concat([Buffer.of(0, text.length), Buffer.from(text)]).toString("hex");
const ofClass = (className) => `73 72 ${name(className)} ${"00".repeat(8)} 03 0000 78 70`;
const mapWith = (value) => hex(`aced0005 ${ofClass("java.util.HashMap")} 74 ${name("key")} ${value} 78`);
const SAMPLE = mapWith(
  `${ofClass("java.util.ArrayList")} 74 ${name("a")} ${ofClass("java.util.Date")} 7708 ${"00".repeat(8)} 78 78`,
);

it("reads a map", () => {
  expect(readJobData(SAMPLE, [], {})).toEqual({ key: ["a", "1970-01-01T00:00:00.000Z"] });
});

it.each([
  [
    "an array that claims two billion items",
    `75 72 ${name("[I")} ${"00".repeat(8)} 02 0000 78 70 7fffffff`,
    "ends early",
  ],
  ["endless nesting", ofClass("java.util.ArrayList").repeat(5000), "nested too deeply"],
  ["a reference to nothing", "71 007fffff", "refers to nothing"],
])("refuses %s", (_, value, message) => expect(() => readJobData(mapWith(value), [], {})).toThrow(message));

it("reads damaged bytes as data or leaves them out, and fails in no other way", () => {
  const damage = fc.array(fc.tuple(fc.nat(SAMPLE.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const property = fc.property(damage, (changes) => {
    const bytes = Buffer.from(SAMPLE);
    for (const [at, byte] of changes) bytes[at] = byte;
    for (const read of [() => readJobData(bytes, [], {}), () => readCalendar("c", bytes, () => "UTC")]) {
      try {
        read();
      } catch (error) {
        expect(error).toBeInstanceOf(Unsupported);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
