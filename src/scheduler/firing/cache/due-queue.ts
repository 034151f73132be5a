import { placementKey } from "../../../model/placement.js";
import type { Peer } from "../../executors/peer.js";
import { compareEntries, EntryQueue, type QueueEntry } from "./entry-queue.js";
import { candidatesFor, choosePeer, pinnedPeer, preferring } from "./routing.js";
import { placementOf, targetOf, type CachedWork } from "./work.js";

/** Work that waits for room on the same executors. With no executors, it waits for one to join. */
interface RoomQueue {
  peers: Peer[];
  entries: EntryQueue;
  /** How many entries have been taken, by which its executors take turns. */
  taken: number;
}

interface PoolRoutes {
  /** The key is the task, followed by its placement if it has one. */
  byTask: Map<string, { candidates: Peer[]; queue: RoomQueue }>;
  byPeers: Map<string, RoomQueue>;
}

const NO_PEERS = "";

const hasRoom = (queue: RoomQueue): boolean => queue.peers.some((peer) => peer.room > 0);
const poolOf = (queue: RoomQueue): string => queue.peers[0]!.pool;

const firstDueAt = (entries: EntryQueue): number => entries.peek()?.dueAt ?? Infinity;

/**
 * Work waits first for its time, and at last for room on an executor; `HeldWork` has the waits in between. Each wait
 * has queues of its own, so a full or absent pool is not looked at again until something changes for it.
 */
export class DueQueue {
  private readonly timeline = new EntryQueue();
  /** Work that is nearly due, but about which nothing can be decided ahead of its time. */
  private readonly exactlyOnTime = new EntryQueue();
  private readonly pools = new Map<string, PoolRoutes>();
  /** The queues that have executors and may have entries. */
  private readonly active = new Set<RoomQueue>();
  private arrivals = 0;

  constructor(private readonly peers: ReadonlyMap<string, Peer>) {}

  schedule(work: CachedWork, dueAt: number, priority: number): void {
    work.entry = { work, dueAt, priority, order: this.arrivals++, readyAt: 0, cause: undefined };
    this.timeline.push(work.entry);
  }

  /** Sends an entry back to the start, to be checked again. */
  recheck(entry: QueueEntry): void {
    this.timeline.push(entry);
  }

  recheckWhenDue(entry: QueueEntry): void {
    this.exactlyOnTime.push(entry);
  }

  /** When `popDue` will next have something, if it is to look this far ahead. */
  nextDueAt(ahead = 0): number {
    return Math.min(firstDueAt(this.timeline) - ahead, firstDueAt(this.exactlyOnTime));
  }

  popDue(now: number, ahead: number): QueueEntry | undefined {
    if (firstDueAt(this.exactlyOnTime) <= now) return this.exactlyOnTime.pop();
    return firstDueAt(this.timeline) <= now + ahead ? this.timeline.pop() : undefined;
  }

  candidates(work: CachedWork): Peer[] {
    return this.routeFor(work).candidates;
  }

  /** The executors among which work that does not wait here would be placed. `isPinned` if its route names the one. */
  executorsFor(work: CachedWork): { peers: Peer[]; isPinned: boolean } {
    const { candidates, queue } = this.routeFor(work);
    const pinned = pinnedPeer(work, candidates);
    return { peers: pinned ? [pinned] : queue.peers, isPinned: pinned !== undefined && candidates.length > 1 };
  }

  /** Returns false if no executor has the task. */
  waitForRoom(entry: QueueEntry): boolean {
    const { candidates, queue: shared } = this.routeFor(entry.work);
    const pinned = pinnedPeer(entry.work, candidates);
    const queue = pinned ? this.queueOf(this.pools.get(pinned.pool)!, [pinned]) : shared;
    queue.entries.push(entry);
    if (queue.peers.length > 0) this.active.add(queue);
    return queue.peers.length > 0;
  }

  /** Takes the most urgent work that some executor has room for: of any pool, or of this one. */
  take(pool?: string): { entry: QueueEntry; peer: Peer } | undefined {
    let best: RoomQueue | undefined;
    for (const queue of this.active) {
      const first = queue.entries.peek();
      if (!first) this.active.delete(queue);
      else if (pool !== undefined && poolOf(queue) !== pool) continue;
      else if ((!best || compareEntries(first, best.entries.peek()!) < 0) && hasRoom(queue)) best = queue;
    }
    if (!best) return undefined;
    const entry = best.entries.pop()!;
    return { entry, peer: choosePeer(entry.work, best.peers, best.taken++) };
  }

  /** The pools that have work and room for it, with those first whose work came due last. */
  readyPools(): Set<string> {
    const ready = [...this.active].filter((queue) => queue.entries.peek() && hasRoom(queue));
    return new Set(ready.sort((a, b) => firstDueAt(b.entries) - firstDueAt(a.entries)).map(poolOf));
  }

  /** Call when a pool's executors have changed. */
  reroute(pool: string): void {
    for (const queue of this.pools.get(pool)?.byPeers.values() ?? []) {
      this.active.delete(queue);
      for (const entry of queue.entries.all()) this.recheck(entry);
    }
    this.pools.delete(pool);
  }

  /** All the work that only waits for some executor to have room. */
  waitingForRoom(): QueueEntry[] {
    return [...this.active].flatMap((queue) => queue.entries.all());
  }

  /** For each pool that has any, the due work that no executor can run. */
  withoutExecutor(): EntryQueue[] {
    return [...this.pools.values()].flatMap(({ byPeers }) => byPeers.get(NO_PEERS)?.entries ?? []);
  }

  private routeFor(work: CachedWork): { candidates: Peer[]; queue: RoomQueue } {
    const { pool: name, task } = targetOf(work);
    let pool = this.pools.get(name);
    if (!pool) this.pools.set(name, (pool = { byTask: new Map(), byPeers: new Map() }));
    const placement = placementOf(work);
    const key = placement ? task + placementKey(placement) : task;
    let route = pool.byTask.get(key);
    if (!route) {
      const candidates = candidatesFor(this.peers.values(), name, task, placement);
      const nearest = preferring(candidates, (peer) => !peer.relayed && !peer.unresponsive);
      pool.byTask.set(key, (route = { candidates, queue: this.queueOf(pool, nearest) }));
    }
    return route;
  }

  private queueOf(pool: PoolRoutes, peers: Peer[]): RoomQueue {
    const key = peers.map((peer) => peer.id).join();
    let queue = pool.byPeers.get(key);
    if (!queue) pool.byPeers.set(key, (queue = { peers, entries: new EntryQueue(), taken: 0 }));
    return queue;
  }
}
