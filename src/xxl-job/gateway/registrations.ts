import { LRUCache } from "lru-cache";
import type { Registration } from "./protocol.js";

/** Instances register every 30 seconds. XXL-JOB's admin forgets one after three times that. */
const KEPT_FOR = 90_000;
/** An application that stops in good order closes its port and unregisters first, and only then ends its handlers. */
const LEAVING_FOR = 30_000;
const MOST = 100_000;

export const keyOf = ({ pool, address }: Registration): string => `${pool}\n${address}`;

/** Which instances want work. Every gateway keeps this, so that any can take over. */
export class Registrations {
  private readonly present = new LRUCache<string, Registration>({ max: MOST, ttl: KEPT_FOR });
  private readonly left = new LRUCache<string, true>({ max: MOST, ttl: LEAVING_FOR });

  add({ pool, address }: Registration): void {
    this.present.set(keyOf({ pool, address }), { pool, address });
  }

  remove(registration: Registration): void {
    this.present.delete(keyOf(registration));
    this.left.set(keyOf(registration), true);
  }

  has(registration: Registration): boolean {
    return this.present.has(keyOf(registration));
  }

  /** Whether it has unregistered so lately that its handlers may still be ending. */
  isLeaving(registration: Registration): boolean {
    return this.left.has(keyOf(registration));
  }

  all(): Registration[] {
    return [...this.present.values()];
  }
}
