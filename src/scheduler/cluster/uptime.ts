import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { saveUptimes, UPTIME_WRITTEN_EVERY, type UptimeSpan } from "../../store/cluster/outages.js";
import type { Database } from "../../store/database.js";

/** Heartbeats further apart than this have an outage between them. */
const LONGEST_GAP = 5000;

export interface UptimeOptions {
  db: Database;
  node: string;
  logger: Logger;
  now(): number;
  isActive(): boolean;
}

/** Records the spans in which this node was in touch with the store. An outage is what no active span covers. */
export class Uptime {
  private span: UptimeSpan | undefined;
  private readonly unwritten = new Set<UptimeSpan>();
  private readonly loop: Loop;

  constructor(private readonly options: UptimeOptions) {
    const pass = (): Promise<number> => this.write().then(() => UPTIME_WRITTEN_EVERY);
    this.loop = new Loop({ duty: "record this node's uptime", logger: options.logger, pass });
  }

  /** Call after each heartbeat that reached the store. `unbroken` vouches for the time since the last call. */
  mark(unbroken = false): void {
    const now = this.options.now();
    const active = Number(this.options.isActive());
    const { span } = this;
    const continues = span && (unbroken || Math.abs(now - span.until_at) <= LONGEST_GAP);
    if (continues) {
      span.until_at = Math.max(span.until_at, now);
      this.unwritten.add(span);
      if (span.active === active) return;
    }
    this.span = { node: this.options.node, number: (span?.number ?? 0) + 1, active, from_at: now, until_at: now };
    this.unwritten.add(this.span);
    this.loop.wake();
  }

  async write(): Promise<void> {
    const written = new Map([...this.unwritten].map((span) => [span, { ...span }]));
    await saveUptimes(this.options.db, [...written.values()]);
    for (const [span, copy] of written) if (span.until_at === copy.until_at) this.unwritten.delete(span);
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    await this.write();
  }
}
