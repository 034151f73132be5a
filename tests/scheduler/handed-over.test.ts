import { expect, it } from "vitest";
import { Peer } from "../../src/scheduler/executors/peer.js";
import { HandedOverDoubts } from "../../src/scheduler/firing/committing/handed-over.js";

/** A node that had shards 1 to 3 with five attempts in doubt, and at time 0 gave up 2 and 3 with three of those. */
function afterHandOver() {
  const peer = Object.assign(new Peer("e"), { inDoubt: 5, claimedShards: 3 });
  const owned = new Map([1, 2, 3].map((shard) => [shard, {}]));
  const doubts = new HandedOverDoubts();
  doubts.keepThrough([peer], owned, 0, () => {
    for (const shard of [2, 3]) owned.delete(shard);
    peer.inDoubt -= 3;
  });
  return {
    peer,
    at: (now: number) => (doubts.expire(owned.size, now), peer.inDoubt),
    gain: (shard: number) => (doubts.keepThrough([peer], owned, 0, () => owned.set(shard, {})), peer.inDoubt),
  };
}

it("counts the attempts until their next owner has claimed them and had time to store their results", () => {
  const { peer, at } = afterHandOver();
  expect([at(0), at(6000)]).toEqual([5, 5]);
  peer.claimedShards = 1;
  expect([at(8499), at(8500)]).toEqual([5, 2]);
});

it("does not wait for ever for a claim", () => {
  const { at } = afterHandOver();
  expect([at(19_999), at(20_000)]).toEqual([5, 2]);
});

it("stops counting them when their own shards come back, and not for others", () => {
  const { gain } = afterHandOver();
  expect([gain(4), gain(2), gain(3)]).toEqual([5, 5, 2]);
});
