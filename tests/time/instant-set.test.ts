import { expect, it } from "vitest";
import { InstantSet } from "../../src/time/instant-set.js";

it("holds exactly what was added, in any order", () => {
  for (let seed = 1; seed <= 200; seed++) {
    let state = seed;
    const below = (limit: number) => (state = (state * 48_271) % 2_147_483_647) % limit;
    const set = new InstantSet();
    const added = new Set<number>();
    for (let i = 0, instant = 0; i < 40; i++) {
      instant = below(3) === 0 ? below(150) : instant + 5;
      set.add(instant);
      added.add(instant);
    }
    const stored = new InstantSet([...set.changed].sort((a, b) => a.first - b.first));
    const members = Array.from({ length: 400 }, (_, i) => i).filter((instant) => stored.has(instant));
    expect(members).toEqual([...added].sort((a, b) => a - b));
  }
});

it("needs one progression for a regular schedule", () => {
  const set = new InstantSet();
  for (let i = 0; i < 1000; i++) set.add(i * 60_000);
  expect([...set.changed]).toEqual([{ first: 0, last: 999 * 60_000, step: 60_000 }]);
  expect([set.latestBy(-1), set.latestBy(90_000), set.latestBy(Infinity)]).toEqual([undefined, 60_000, 999 * 60_000]);
});
