import type { LimitOverrides } from "../../../model/run-limit.js";
import type { RunRecord } from "../../../runs/lifecycle.js";
import type { Bucket } from "../../../runs/limits/bucket.js";
import type { LimitUse } from "../../../runs/limits/uses.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import type { CachedRun } from "../cache/run.js";
import { type Unit, unitOfRun } from "../cache/unit.js";

/** A start that needs a place in each of these buckets. It is all that the batch does to the run, so it can be left out. */
export interface Take {
  run: CachedRun;
  uses: LimitUse[];
  lane: string;
  /** Its place in its queue, which it gets back if it is refused. */
  entry: QueueEntry;
  /** The run's row as it is stored. */
  before: RunRecord["row"];
  /** Its `sentAt` from before. The overlap policy goes by that, so a start that is refused must not move it. */
  sentAt: number;
}

export interface GivenBack {
  runId: string;
  bucket: string;
  per: number | undefined;
  /** Null if all that is known is that it is past. */
  startedAt: number | null;
}

/** What the store said to a batch's `LimitChanges`. */
export interface LimitsOutcome {
  /** The starts that were not written, each with the bucket that did not allow it. */
  refused: Map<CachedRun, Take & { bucket: string }>;
  /** As they were committed, each with the change in its number of attempts. */
  buckets: Map<string, { state: Bucket; change: number }>;
  /** Undefined if they were not read. */
  overrides: LimitOverrides | undefined;
}

/** What one batch does to the buckets of limits. */
export class LimitChanges {
  takes: Take[] = [];
  givenBack: GivenBack[] = [];
  /** How many of `givenBack` the cache has taken in. */
  believed = 0;
  /** This node's id, unless it is alone. */
  claimant: string | undefined;
  /** By bucket: whether this node's work waits for it, and so is to have a claim. */
  readonly waits = new Map<string, boolean>();

  /** Moves here what the run holds and no longer needs: all if its attempt is over, and its rates' once it has started. */
  giveBack({ row, detail }: CachedRun): void {
    const isOver = row.state !== "running";
    const kept = detail!.holds!.filter(([bucket, per]) => {
      if (!isOver && (per === undefined || row.started_at === null)) return true;
      this.givenBack.push({ runId: row.id, bucket, per, startedAt: row.started_at });
      return false;
    });
    detail!.holds = kept.length > 0 ? kept : undefined;
  }

  /** Each bucket that it changes for a run's sake, with that run's id. */
  bucketsByRun(): [runId: string, bucket: string][] {
    return [
      ...this.takes.flatMap(({ run, uses }) => uses.map(({ bucket }): [string, string] => [run.row.id, bucket])),
      ...this.givenBack.map(({ runId, bucket }): [string, string] => [runId, bucket]),
    ];
  }

  /** With no claims, which belong to no unit, and can wait for a later batch. */
  part(has: (unit: Unit) => boolean): LimitChanges {
    return Object.assign(new LimitChanges(), {
      claimant: this.claimant,
      takes: this.takes.filter(({ run }) => has(unitOfRun(run.row.id))),
      givenBack: this.givenBack.filter(({ runId }) => has(unitOfRun(runId))),
    });
  }
}
