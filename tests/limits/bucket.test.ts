import fc from "fast-check";
import { expect, it } from "vitest";
import {
  bucketOf,
  claimTurn,
  columnsOfBucket,
  emptyBucket,
  freeFrom,
  giveBack,
  mayTake,
} from "../../src/runs/limits/bucket.js";

it("never allows more than a rate within its period, and stays small and within two hundredths of it", () => {
  const gaps = fc.array(fc.nat(4), { minLength: 1500, maxLength: 1500 });
  const check = fc.property(fc.integer({ min: 1, max: 700 }), gaps, (rate, waits) => {
    const limit = { rate, per: "10s" };
    const starts: number[] = [];
    let [bucket, now] = [emptyBucket(), 0];
    for (const wait of waits) {
      const exact = Math.max(now + wait, (starts.at(-rate) ?? -Infinity) + 10_000);
      now = Math.max(now + wait, freeFrom(bucket, limit));
      if (now < exact || now > exact + 200 || bucket.starts.length > 200) return false;
      starts.push(now);
      bucket.taken++;
      giveBack(bucket, 10_000, now, now);
      if (wait === 0) bucket = bucketOf({ id: "", about: null, ...columnsOfBucket(bucket, now) });
    }
    return true;
  });
  fc.assert(check, { seed: 1, numRuns: 30 });
});

it("gives way to the oldest claim until it lapses", () => {
  const bucket = emptyBucket();
  claimTurn(bucket, "b", 0);
  claimTurn(bucket, "c", 500);
  const allowed = (now: number) =>
    ["a", "b", "c"].filter((node) => mayTake(bucket, { concurrency: 1 }, node, now)).join("");
  expect([50, 600, 2000, 2500].map(allowed)).toEqual(["abc", "b", "c", "abc"]);
});

it("forgets a damaged state, and keeps the count", () => {
  for (const state of ["{", '{"starts":[null],"span":1,"claims":[]}', "7"])
    expect(bucketOf({ id: "", taken: 3, idle_at: 0, about: null, state })).toEqual({ ...emptyBucket(), taken: 3 });
});
