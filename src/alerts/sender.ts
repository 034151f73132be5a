import { setMaxListeners } from "node:events";
import { messageOf } from "../model/errors.js";
import type { Logger } from "../runtime/logger.js";
import { claimHeartbeat } from "../store/alerts/destinations.js";
import type { Database } from "../store/database.js";
import { intervalOf, isChat } from "./destination.js";
import { recordStatus } from "./destination-status.js";
import type { Keyring } from "./keyring.js";
import { readStored } from "./notes.js";
import { claimDue, digestOf, messageId, recordAttempt } from "./outbox.js";
import { type SendFailure, send } from "./send.js";
import { CANNOT_DECRYPT, decryptDestination, readDestinations } from "./stored-destinations.js";

export interface SenderOptions {
  db: Database;
  logger: Logger;
  cluster: string | undefined;
  keyring: Keyring;
  now: () => number;
}

/** Keeps a backlog under the strictest of the chat services' limits, which is 20 messages a minute. */
const CHAT_GAP = 4000;

/** Sends in the background, one thing at a time to each destination, so that a slow one holds up only itself. */
export class Sender {
  private readonly busy = new Map<string, Promise<void>>();
  private readonly chatSentAt = new Map<string, number>();
  private readonly lastFailures = new Map<string, string>();
  private readonly stopping = new AbortController();

  constructor(private readonly options: SenderOptions) {
    setMaxListeners(0, this.stopping.signal);
  }

  async sendMessages(): Promise<void> {
    const { db, now, cluster, keyring } = this.options;
    for (const [name, sentAt] of this.chatSentAt)
      if (Math.abs(now() - sentAt) >= CHAT_GAP) this.chatSentAt.delete(name);
    const unavailable = new Set([...this.busy.keys(), ...this.chatSentAt.keys()]);
    const claims = await db.transaction((tx) => claimDue(tx, now(), unavailable, keyring));
    for (const { row, destination } of claims) {
      if (isChat(destination.type)) this.chatSentAt.set(row.destination, now());
      const recipients = readStored<string[] | null>(row.recipients_left ?? "null") ?? undefined;
      const message = { id: row.id, cluster, at: row.sealed_at!, digest: digestOf(row), recipients };
      this.track(row.destination, send(destination, message, this.stopping.signal), (failure) =>
        db.transaction((tx) => recordAttempt(tx, row, failure, now())),
      );
    }
  }

  /** A heartbeat is claimed by a write, so none is sent while the store refuses writes. A failed one is not retried. */
  async sendHeartbeats(): Promise<void> {
    const { db, cluster, keyring } = this.options;
    for (const stored of await readDestinations(db)) {
      const { name, due_at: due } = stored;
      const at = this.options.now();
      if (due === null || due > at || this.busy.has(name)) continue;
      const definition = decryptDestination(stored, keyring);
      if (!definition) {
        this.log(name, { reason: CANNOT_DECRYPT });
        continue;
      }
      const claimed = await claimHeartbeat(db, name, due, at + intervalOf(definition));
      const message = { id: messageId(at), cluster, at, digest: undefined };
      if (claimed) this.track(name, send(definition, message, this.stopping.signal));
    }
  }

  /** Resolves, once the attempts under way have been recorded, to whether there were any. */
  async finished(): Promise<boolean> {
    return (await Promise.all(this.busy.values())).length > 0;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.finished();
  }

  private track(
    name: string,
    attempt: Promise<SendFailure | undefined>,
    record?: (failure: SendFailure | undefined) => Promise<void>,
  ): void {
    const { db, now } = this.options;
    const at = now();
    const work = attempt
      .then(async (failure) => {
        this.log(name, failure);
        await record?.(failure);
        // An attempt that this node cut short says nothing of the destination.
        if (!failure || !this.stopping.signal.aborted) await recordStatus(db, name, at, failure);
      })
      // The claim runs out, and the message is sent again.
      .catch((error: unknown) => this.options.logger.warn({}, `Could not record a delivery: ${messageOf(error)}`))
      .finally(() => this.busy.delete(name));
    this.busy.set(name, work);
  }

  private log(destination: string, failure: SendFailure | undefined): void {
    const { logger } = this.options;
    if (!failure) {
      if (this.lastFailures.delete(destination)) logger.info({ destination }, `Able to send to ${destination} again`);
    } else if (this.lastFailures.get(destination) !== failure.reason) {
      this.lastFailures.set(destination, failure.reason);
      logger.warn({ destination }, `Could not send to the alert destination ${destination}: ${failure.reason}`);
    }
  }
}
