import { expect, it } from "vitest";
import { nextFireTimes } from "../../src/index.js";
import { cached } from "../../src/time/cache.js";

it("reads a trigger afresh at each call", () => {
  const trigger: any = { cron: "0 9 * * *" };
  const next = () => nextFireTimes(trigger, { after: Date.UTC(2027, 0), count: 1 })[0]?.toISOString();
  expect(next()).toBe("2027-01-01T09:00:00.000Z");
  trigger.cron = "0 10 * * *";
  expect(next()).toBe("2027-01-01T10:00:00.000Z");
  trigger.timeZone = "Asia/Tokyo";
  expect(next()).toBe("2027-01-01T01:00:00.000Z");
  trigger.startAt = "2027-02-01";
  expect(next()).toBe("2027-02-01T01:00:00.000Z");
  delete trigger.startAt;
  trigger.timeZone = "Asia/Tokio";
  expect(next).toThrow(/^timeZone: /);
  Object.assign(trigger, { timeZone: "UTC", cron: "0 24 * * *" });
  expect(next).toThrow(/^cron: /);
  Object.assign(trigger, { cron: "0 9 * * *", every: "1s" });
  expect(next).toThrow("has cron and every");
});

it("keeps the weekday numbers of the two dialects apart", () => {
  const weekday = (cron: string) => nextFireTimes({ cron }, { after: 0, count: 1 })[0]!.getUTCDay();
  expect([weekday("0 0 * * 2"), weekday("0 0 0 ? * 2")]).toEqual([2, 1]);
});

it("keeps no more compiled forms than its limit", () => {
  const made: string[] = [];
  const get = cached(2, (text) => made.push(text));
  for (const text of "ababca") get(text);
  expect(made.join("")).toBe("abca");
});
