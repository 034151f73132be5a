import type { Peer } from "../executors/peer.js";
import type { CachedJob, Due, OpenRun, Ticket } from "./cache.js";
import { candidatesFor, choosePeer, pinnedPeer, preferring } from "./routing.js";
import { compareTickets, TicketQueue } from "./ticket-queue.js";

/** Work that waits for the same executors. With none, it waits for one to join. */
interface Line {
  peers: Peer[];
  tickets: TicketQueue;
}

interface Pool {
  byTask: Map<string, { candidates: Peer[]; line: Line }>;
  byPeers: Map<string, Line>;
}

const firstDueAt = (tickets: TicketQueue): number => tickets.peek()?.dueAt ?? Infinity;

/** Only one-off work has no job. */
export const targetOf = (item: Due): { pool: string; task: string } => item.job ?? (item as OpenRun).row;

/**
 * Work waits in turn for its time, for its job's earlier run, and for room on an executor. Each wait has queues of its
 * own, so a full or absent pool, or a slow job, is never looked at again until something changes for it.
 */
export class DueQueue {
  private readonly timeline = new TicketQueue();
  /** Work that cannot be judged ahead of its time. */
  private readonly punctual = new TicketQueue();
  private readonly pools = new Map<string, Pool>();
  /** The lines that have executors and may have tickets. */
  private readonly waiting = new Set<Line>();
  private issued = 0;

  constructor(private readonly peers: Map<string, Peer>) {}

  schedule(item: Due, dueAt: number, priority: number): void {
    item.ticket = { item, dueAt, priority, order: this.issued++, readyAt: 0, cause: undefined };
    this.timeline.push(item.ticket);
  }

  /** Sends a ticket back to the start, to be judged again. */
  reconsider(ticket: Ticket): void {
    this.timeline.push(ticket);
  }

  awaitInstant(ticket: Ticket): void {
    ticket.readyAt = 0;
    this.punctual.push(ticket);
  }

  /** When `popDue` will next have something, if it is to look this far ahead. */
  nextDueAt(ahead = 0): number {
    return Math.min(firstDueAt(this.timeline) - ahead, firstDueAt(this.punctual));
  }

  popDue(now: number, ahead: number): Ticket | undefined {
    if (firstDueAt(this.punctual) <= now) return this.punctual.pop();
    return firstDueAt(this.timeline) <= now + ahead ? this.timeline.pop() : undefined;
  }

  block(ticket: Ticket, job: CachedJob): void {
    ticket.readyAt = 0;
    ticket.cause ??= "long-run";
    (job.blocked ??= new TicketQueue()).push(ticket);
  }

  unblock(job: CachedJob, which: "first" | "all"): void {
    const tickets = job.blocked;
    if (!tickets) return;
    while (tickets.peek()) {
      this.reconsider(tickets.pop()!);
      if (which === "first") break;
    }
    if (!tickets.peek()) job.blocked = undefined;
  }

  candidates(item: Due): Peer[] {
    return this.routeFor(item).candidates;
  }

  /** Returns false if no executor has the task. */
  lineUp(ticket: Ticket): boolean {
    const { candidates, line: shared } = this.routeFor(ticket.item);
    const pinned = pinnedPeer(ticket.item, candidates);
    const line = pinned ? this.lineOf(this.pools.get(pinned.pool)!, [pinned]) : shared;
    line.tickets.push(ticket);
    if (line.peers.length > 0) this.waiting.add(line);
    return line.peers.length > 0;
  }

  /** The most urgent work that some executor has room for. */
  take(): { ticket: Ticket; peer: Peer } | undefined {
    let best: Line | undefined;
    for (const line of this.waiting) {
      const first = line.tickets.peek();
      if (!first) this.waiting.delete(line);
      else if ((!best || compareTickets(first, best.tickets.peek()!) < 0) && line.peers.some((peer) => peer.room > 0))
        best = line;
    }
    if (!best) return undefined;
    const ticket = best.tickets.pop()!;
    return { ticket, peer: choosePeer(ticket.item, best.peers) };
  }

  /** Forgets a pool's lines, after its executors have changed. */
  reroute(name: string): void {
    for (const line of this.pools.get(name)?.byPeers.values() ?? []) {
      this.waiting.delete(line);
      for (const ticket of line.tickets.all()) this.reconsider(ticket);
    }
    this.pools.delete(name);
  }

  /** For each pool, the most overdue work that no executor can run. */
  unserved(): Ticket[] {
    return [...this.pools.values()].flatMap(({ byPeers }) => {
      const line = byPeers.get("");
      return (line && line.tickets.peek()) ?? [];
    });
  }

  /** All the work that no executor can run. */
  stranded(): Due[] {
    return [...this.pools.values()].flatMap(({ byPeers }) => {
      const tickets = byPeers.get("")?.tickets.all() ?? [];
      return tickets.map((ticket) => ticket.item);
    });
  }

  private routeFor(item: Due): { candidates: Peer[]; line: Line } {
    const { pool: name, task } = targetOf(item);
    let pool = this.pools.get(name);
    if (!pool) this.pools.set(name, (pool = { byTask: new Map(), byPeers: new Map() }));
    let route = pool.byTask.get(task);
    if (!route) {
      const candidates = candidatesFor(this.peers.values(), name, task);
      route = {
        candidates,
        line: this.lineOf(
          pool,
          preferring(candidates, (peer) => !peer.relayed),
        ),
      };
      pool.byTask.set(task, route);
    }
    return route;
  }

  private lineOf(pool: Pool, peers: Peer[]): Line {
    const key = peers.map((peer) => peer.id).join();
    let line = pool.byPeers.get(key);
    if (!line) pool.byPeers.set(key, (line = { peers, tickets: new TicketQueue() }));
    return line;
  }
}
