/**
 * Tells nodes in other processes that there are change rows to read, where the database can carry such word. It is only a
 * hint: polling finds every row without it, so a notification that fails is not tried again.
 *
 * It is never sent inside the transaction that it tells of. PostgreSQL commits such transactions one at a time, and cannot
 * prepare them, which would be a cost to the caller's own work.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { Database } from "./database.js";
import { changes } from "./tables.js";

/** `later` is for a write in a caller's own transaction, which has yet to commit. */
export type Visible = "now" | "later";

/** Milliseconds. The writes that a process makes within this time share one notification. */
const BETWEEN_NOTIFICATIONS = 5;

export class ChangeNotifier {
  private wanted: Visible | undefined;
  private isSending = false;

  constructor(private readonly db: Database) {}

  notify(visible: Visible): void {
    // A node that hears `later` polls at once too.
    if (this.wanted !== "later") this.wanted = visible;
    if (!this.isSending) void this.sendAll();
  }

  private async sendAll(): Promise<void> {
    const { notifications } = this.db.dialect;
    this.isSending = true;
    while (notifications && this.wanted) {
      const statement = notifications.send(changes.name, this.wanted);
      this.wanted = undefined;
      await this.db.all(statement).catch(() => {});
      await sleep(BETWEEN_NOTIFICATIONS, null, { ref: false });
    }
    this.isSending = false;
  }
}

/**
 * Has the one connection of this pool pass notifications to `onNotification`. Behind a pooler it does nothing: the session
 * would go on listening while it served other clients.
 */
export async function listenForChanges(db: Database): Promise<void> {
  const { notifications } = db.dialect;
  if (notifications && (await db.connectionId()) !== undefined) await db.run(notifications.listen(changes.name));
}
