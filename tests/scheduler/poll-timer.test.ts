import { expect, it } from "vitest";
import { PollTimer } from "../../src/scheduler/firing/poll-timer.js";

/** The times of a lone node's polls, from one at 0, while `each` acts at every millisecond. */
function pollsUntil(end: number, each: (timer: PollTimer, now: number) => void) {
  const timer = new PollTimer();
  return Array.from({ length: end + 1 }, (_, now) => now).filter(
    (now) => (each(timer, now), timer.takeIfDue(now, true)),
  );
}

it("polls at once on word of a commit, and then seldom again", () => {
  expect(pollsUntil(1200, (timer, now) => now === 100 && timer.pollSoon("now", now))).toEqual([0, 100, 1100]);
});

it("polls in growing gaps for a transaction that has yet to commit", () => {
  const polls = pollsUntil(350, (timer, now) => now === 100 && timer.pollSoon("later", now));
  expect(polls).toEqual([0, 100, 102, 104, 106, 109, 114, 121, 132, 148, 172, 208, 258, 308]);
});

it("is kept no busier by a flood of notifications", () => {
  expect(pollsUntil(8, (timer, now) => timer.pollSoon("now", now))).toEqual([0, 2, 4, 6, 8]);
});
