import TinyQueue from "tinyqueue";
import type { Ticket } from "./cache.js";

/** Earliest first, then by priority, then in order of arrival. */
export function compareTickets(a: Ticket, b: Ticket): number {
  return a.dueAt - b.dueAt || b.priority - a.priority || a.order - b.order;
}

const isValid = (ticket: Ticket): boolean => ticket.item.ticket === ticket;

/**
 * A priority queue that throws away void tickets as it meets them. A herd arrives already in order, so tickets go on a
 * plain list while they do, and only the others pay for the heap.
 */
export class TicketQueue {
  private sorted: Ticket[] = [];
  private head = 0;
  private readonly heap = new TinyQueue<Ticket>([], compareTickets);

  push(ticket: Ticket): void {
    if (this.head === this.sorted.length || compareTickets(this.sorted.at(-1)!, ticket) < 0) this.sorted.push(ticket);
    else this.heap.push(ticket);
  }

  peek(): Ticket | undefined {
    for (;;) {
      const listed = this.head < this.sorted.length ? this.sorted[this.head] : undefined;
      const heaped = this.heap.length > 0 ? this.heap.peek() : undefined;
      const first = listed && heaped && compareTickets(heaped, listed) < 0 ? heaped : (listed ?? heaped);
      if (!first || isValid(first)) return first;
      this.drop(first);
    }
  }

  pop(): Ticket | undefined {
    const first = this.peek();
    if (first) this.drop(first);
    return first;
  }

  /** In no particular order. */
  all(): Ticket[] {
    return [...this.sorted.slice(this.head), ...this.heap.data].filter(isValid);
  }

  private drop(first: Ticket): void {
    if (this.heap.length > 0 && this.heap.peek() === first) {
      this.heap.pop();
    } else if (++this.head >= 1024 && this.head * 2 >= this.sorted.length) {
      this.sorted = this.sorted.slice(this.head);
      this.head = 0;
    }
  }
}
