/** What differs when an operation runs inside its caller's transaction, which may stay open for long and never commit. */
import { AlertObserver } from "../../alerts/run-observer.js";
import { type EventName, Events, type NamedEvent, type SchedulerEvents } from "../../model/events.js";
import { randomId } from "../../model/ids.js";
import { runEvents } from "../../runs/events.js";
import type { RunObserver } from "../../runs/observer.js";
import { borrowTransaction } from "../../store/borrow.js";
import { sendEvents } from "../../store/changes.js";
import { takeJobNumbers } from "../../store/jobs/numbers.js";
import type { Session } from "../../store/session.js";
import type { Services } from "./operation.js";

/** Keeps events, to be stored with the transaction. A node emits them if it commits. */
class KeptEvents extends Events {
  readonly kept: NamedEvent[] = [];

  constructor() {
    super(() => {});
  }

  override wants(): boolean {
    return true;
  }

  override emit<Name extends EventName>(name: Name, event: SchedulerEvents[Name]): void {
    this.kept.push([name, event]);
  }
}

/** `handle` is what the caller gave as `transaction`. */
export async function inCallersTransaction<T>(
  services: Services,
  handle: unknown,
  work: (services: Services, tx: Session) => Promise<T>,
): Promise<T> {
  const output = await borrowTransaction(services.db, handle, async (tx) => {
    const events = new KeptEvents();
    const keepEvents: RunObserver = { saving: async (_tx, runs) => runEvents(events).saved?.(runs) };
    const value = await work(
      {
        ...services,
        events,
        // A name of its own, so that nobody waits for the counters that it adds to.
        recorder: { name: randomId(), observers: [new AlertObserver(), keepEvents] },
        // SQLite has one writer at a time, and that is now the caller.
        reserveJobs: (count) => (tx.committed ? services.reserveJobs(count) : takeJobNumbers(tx, count)),
      },
      tx,
    );
    await sendEvents(tx, events.kept);
    return value;
  });
  services.written("later");
  return output;
}
