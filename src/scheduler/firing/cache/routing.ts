/** Which executor gets a run. */
import { hashText, SHARDS } from "../../../model/ids.js";
import { fitsPlacement, hasTask, type Placement } from "../../../model/placement.js";
import type { Peer } from "../../executors/peer.js";
import { CachedTrigger } from "./job.js";
import { type CachedWork, routeOf } from "./work.js";

/** The executors of a pool that can run a task and fit a placement, longest-running first. */
export function candidatesFor(peers: Iterable<Peer>, pool: string, task: string, placement: Placement = {}): Peer[] {
  return [...peers]
    .filter((peer) => peer.channel && !peer.draining && peer.pool === pool && hasTask(peer.tasks, task))
    .filter((peer) => fitsPlacement(peer, placement))
    .sort((a, b) => a.startedAt - b.startedAt || (a.id < b.id ? -1 : 1));
}

/** Those that pass the test, or all if none does. */
export function preferring(peers: Peer[], test: (peer: Peer) => boolean): Peer[] {
  return peers.some(test) ? peers.filter(test) : peers;
}

/** Rendezvous hashing: when an executor leaves, only its own keys move. An address outlasts a restart. */
function highestWeight(peers: Peer[], key: string): Peer | undefined {
  const weights = peers.map((peer) => hashText(`${key}\n${peer.address ?? peer.id}`));
  return peers[weights.indexOf(Math.max(...weights))];
}

/** The one executor that this work must wait for, if its route names one. */
export function pinnedPeer(work: CachedWork, candidates: Peer[]): Peer | undefined {
  const run = work instanceof CachedTrigger ? undefined : work;
  const route = routeOf(work);
  if (route === "broadcast") return candidates.find((peer) => peer.id === run?.detail?.meantFor);
  if (route !== "first" && route !== "consistent-hash") return undefined;
  const awake = preferring(candidates, (peer) => !peer.unresponsive);
  if (route === "first") return awake[0];
  return highestWeight(
    awake,
    work.job ? `${work.job.group}\n${work.job.name}` : (run!.detail?.key?.text ?? run!.row.id),
  );
}

const loadOf = (peer: Peer): number => (peer.outstanding + peer.others) / peer.concurrency;

/** Chooses among `peers`, at least one of which has room. `turn` counts the earlier choices among these same executors. */
export function choosePeer(work: CachedWork, peers: Peer[], turn: number): Peer {
  if (peers.length === 1) return peers[0]!;
  const route = routeOf(work);
  if (route === "random") {
    const open = peers.filter((peer) => peer.room > 0);
    return open[Math.floor(Math.random() * open.length)]!;
  }
  // Each job rotates through the executors from its own offset, so jobs that fire together do not all pick the same one.
  const start = work instanceof CachedTrigger ? Math.floor(work.job.id / SHARDS) + work.row.ordinal : turn;
  let best: Peer | undefined;
  for (let i = 0; i < peers.length; i++) {
    const peer = peers[(start + i) % peers.length]!;
    if (peer.room <= 0) continue;
    if (route !== "least-busy") return peer;
    if (!best || loadOf(peer) < loadOf(best)) best = peer;
  }
  return best!;
}
