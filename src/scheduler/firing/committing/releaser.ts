import type { Clock } from "../../../runtime/clock.js";
import { performance } from "../../../runtime/timers.js";
import type { JournalRow } from "../../../store/tables.js";
import type { Peer } from "../../executors/peer.js";
import { doubtsIn, fitResults, type Journal, RESULTS_PER_WRITE, type UnstoredResults } from "../cache/journal.js";
import type { QueuedRun, SendQueue } from "./send-queue.js";

/** The characters in one write. Half at most are results, which leaves the rest for the runs that take their places. */
const LARGEST_WRITE = 2 * RESULTS_PER_WRITE;
/** At most this many characters name one run. */
const SIZE_OF_RELEASE = 22;

export interface ReleaserOptions {
  journal: Journal;
  clock: Clock;
  queues: ReadonlyMap<Peer, SendQueue>;
  /** Commits the rows, if the node still has its lease. */
  write(rows: JournalRow[]): Promise<void>;
  send(peer: Peer, released: QueuedRun[]): void;
  /** Only a batch can now make room: it must store some results, or `throwIfFailed` has something to throw. */
  onBlocked(): void;
}

interface Release {
  peer: Peer;
  runs: QueuedRun[];
  results: UnstoredResults[];
  row: JournalRow;
}

/**
 * Lets queued runs go as results make room for them. One row of the journal stores both the results and the release,
 * so the store never shows more than an executor's limit in doubt, and no run's own row has to be written first.
 */
export class Releaser {
  private writing: Promise<void> | undefined;
  private isPaused = false;
  private failure: { error: unknown } | undefined;

  constructor(private readonly options: ReleaserOptions) {}

  /** Starts a write, unless one is under way. All that becomes ready meanwhile shares the next. */
  release(): void {
    if (this.writing || this.isPaused || this.failure) return;
    const releases: Release[] = [];
    let size = 0;
    for (const queue of this.options.queues.values()) {
      const release = this.plan(queue, LARGEST_WRITE - size);
      if (release) releases.push(release);
      size += release?.row.body.length ?? 0;
    }
    if (releases.length > 0) this.writing = this.write(releases);
  }

  /** Resolves once nothing more can be released or sent. */
  async pause(): Promise<void> {
    this.isPaused = true;
    await this.writing;
  }

  resume(): void {
    this.isPaused = false;
    this.release();
  }

  throwIfFailed(): void {
    if (this.failure) throw this.failure.error;
  }

  private plan(queue: SendQueue, space: number): Release | undefined {
    const { journal, clock } = this.options;
    const { peer } = queue;
    const now = performance.now();
    const offered = journal.resultsOf(peer);
    if (!queue.isWorthReleasing(peer.limit - peer.inDoubt + doubtsIn(offered), now)) return undefined;

    const fitted = fitResults(offered, space / 2);
    const { results, size } = fitted;
    if (offered.some(({ isTooLarge, isInBatch }) => isTooLarge && !isInBatch)) this.options.onBlocked();
    const room = Math.min(peer.limit - peer.inDoubt + doubtsIn(results), Math.floor((space - size) / SIZE_OF_RELEASE));
    const runs = queue.take(room, now);
    if (runs.length === 0 && results.length === 0) return undefined;
    const released = runs.map(({ run }) => run);
    for (const run of released) run.putInDoubt();
    return { peer, runs, results, row: journal.addRow(peer, "released", released, fitted, clock.now()) };
  }

  private async write(releases: Release[]): Promise<void> {
    const { options } = this;
    try {
      await options.write(releases.map(({ row }) => row));
      for (const { peer, runs, results } of releases) {
        for (const each of results) options.journal.noteStored(each);
        options.send(peer, runs);
      }
    } catch (error) {
      this.failure = { error };
      options.onBlocked();
    }
    this.writing = undefined;
    this.release();
  }
}
