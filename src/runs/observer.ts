import type { Session } from "../store/session.js";
import type { RunRecord } from "./lifecycle.js";

export interface EndedRun extends RunRecord {
  /** It is a part of a broadcast, and another part has yet to end. */
  readonly hasUnfinishedSiblings?: boolean;
}

/** The runs of one call to `saveRuns`, by what has happened to them. */
export interface SavedRuns {
  /** New or changed, and not finished. */
  open: RunRecord[];
  ended: EndedRun[];
  /** In history already, and changed by a result that came late. */
  corrected: RunRecord[];
  now: number;
}

/** How alerts, events and metrics learn of runs. Both methods are on the firing path, and must be quick. */
export interface RunObserver {
  /** Adds writes to the transaction. That may fail or be repeated, so memory must change only in `tx.afterCommit`. */
  saving?(tx: Session, runs: SavedRuns): Promise<void>;
  /** Called once the transaction has committed. */
  saved?(runs: SavedRuns): void;
}
