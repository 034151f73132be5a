import { readOpenConnections } from "../../store/cluster/connections.js";
import type { Database } from "../../store/database.js";

/**
 * Notices when the connections that other nodes beat on close. The database closes a killed process's at once, which is
 * known far sooner than that its heartbeat has stopped.
 *
 * A connection counts as closed only if this node has seen it open, over the connection of its own that it still has. So a
 * restart of the database is held against nobody. Nor is anything concluded behind a pooler, whose ids the server never shows.
 */
export class ConnectionWatch {
  private own: number | undefined;
  private open = new Set<number>();
  private closed = new Set<number>();

  /** `db` has one connection. */
  constructor(private readonly db: Database) {}

  hasClosed(id: number | undefined): boolean {
    return this.closed.has(id!);
  }

  /** Resolves to whether any of these has closed since the last look. */
  async look(ids: number[]): Promise<boolean> {
    const own = await this.db.connectionId();
    if (own === undefined) return false;
    const open = await readOpenConnections(this.db, [own, ...ids]);
    if (own !== this.own || !open.has(own)) this.forget();
    const gone = ids.filter((id) => this.open.has(id) && !open.has(id));
    this.closed = new Set([...ids.filter((id) => this.closed.has(id)), ...gone]);
    [this.own, this.open] = [own, open];
    return gone.length > 0;
  }

  forget(): void {
    this.open.clear();
    this.closed.clear();
  }
}
