import type { Clock } from "../../../runtime/clock.js";
import { performance } from "../../../runtime/timers.js";
import type { JournalRow } from "../../../store/tables.js";
import type { Peer } from "../../executors/peer.js";
import { type Journal, listAttempts, type UnstoredResults } from "../cache/journal.js";
import type { QueuedRun, SendQueue } from "./send-queue.js";

/** The characters in one write. Half at most are results, which fit any server's limit however they are escaped. */
const LARGEST_WRITE = 1_000_000;
/** At most this many characters name one run. */
const SIZE_OF_RELEASE = 22;
/** Results that average more than this are not worth writing twice. */
const LARGEST_RESULT = 4000;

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

const doubtsIn = (list: UnstoredResults[]): number => list.reduce((sum, { doubts }) => sum + doubts, 0);

/**
 * Lets queued runs go as results make room for them. One row of the journal stores both the results and the release,
 * so the store never shows more than an executor's limit in doubt, and no run's own row has to be written first.
 */
export class Releaser {
  private writing: Promise<void> | undefined;
  private isPaused = false;
  private failure: { error: unknown } | undefined;
  /** Results that are too large for the journal. */
  private readonly leftToBatches = new WeakSet<UnstoredResults>();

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
    const offered = journal.resultsOf(peer).filter((each) => !this.leftToBatches.has(each));
    if (!queue.isWorthReleasing(peer.limit - peer.inDoubt + doubtsIn(offered), now)) return undefined;

    const { results, texts, size } = this.fit(offered, space);
    const room = Math.min(peer.limit - peer.inDoubt + doubtsIn(results), Math.floor((space - size) / SIZE_OF_RELEASE));
    const runs = queue.take(room, now);
    if (runs.length === 0 && results.length === 0) return undefined;
    for (const { run } of runs) run.putInDoubt();
    const body = `{"released":[${listAttempts(runs.map(({ run }) => run)).join()}],"results":[${texts.join()}]}`;
    return { peer, runs, results, row: journal.addRow(peer, body, clock.now()) };
  }

  /** Those of the results that fit into half of the space, which leaves the rest for the runs that take their places. */
  private fit(
    offered: UnstoredResults[],
    space: number,
  ): { results: UnstoredResults[]; texts: string[]; size: number } {
    const fitted = { results: [] as UnstoredResults[], texts: [] as string[], size: 0 };
    for (const each of offered) {
      const text = JSON.stringify([each.at, each.message]);
      if (text.length > Math.min(each.doubts * LARGEST_RESULT, LARGEST_WRITE / 2)) {
        this.leftToBatches.add(each);
        this.options.onBlocked();
      } else if (fitted.size + text.length <= space / 2) {
        fitted.results.push(each);
        fitted.texts.push(text);
        fitted.size += text.length;
      } else break;
    }
    return fitted;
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
