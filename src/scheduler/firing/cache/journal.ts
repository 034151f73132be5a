import type { ResultsMessage } from "../../../link/messages.js";
import { randomId } from "../../../model/ids.js";
import type { JournalRow } from "../../../store/tables.js";
import type { Peer } from "../../executors/peer.js";
import type { CachedRun } from "./run.js";

/** How long the journal is left whole for whoever adopts runs that this node has dropped from its cache. */
const KEEP_FOR_ADOPTION = 30_000;
/** Characters, which fit any server's limit however they are escaped. */
export const RESULTS_PER_WRITE = 500_000;
/** Results that average more than this are not worth writing twice. */
const LARGEST_RESULT = 4000;

/** Results that have arrived. Their attempts stay in doubt until either a batch or the journal has stored them. */
export interface UnstoredResults {
  peer: Peer;
  message: ResultsMessage;
  at: number;
  /** How many of the executor's attempts in doubt it answers. */
  doubts: number;
  /** A batch that has been planned stores it. */
  isInBatch?: true;
  /** Only the runs' own rows can take it. */
  isTooLarge?: true;
}

/** Results as a `JournalEntry` lists them, each as text. */
export interface ResultTexts {
  results: UnstoredResults[];
  texts: string[];
  size: number;
}

export const doubtsIn = (list: UnstoredResults[]): number => list.reduce((sum, { doubts }) => sum + doubts, 0);

/** One for each result. */
const shardsIn = (message: ResultsMessage): number[] =>
  message.type === "results" ? message.results.map(({ shard }) => shard) : message.work.filter((_, i) => i % 4 === 0);

/** The first of the results that fit into this many characters. */
export function fitResults(offered: UnstoredResults[], space = RESULTS_PER_WRITE): ResultTexts {
  const fitted: ResultTexts = { results: [], texts: [], size: 0 };
  for (const each of offered.filter(({ isTooLarge }) => !isTooLarge)) {
    const text = JSON.stringify([each.at, each.message]);
    if (text.length > Math.min(each.doubts * LARGEST_RESULT, RESULTS_PER_WRITE)) each.isTooLarge = true;
    else if (fitted.size + text.length > space) break;
    else {
      fitted.results.push(each);
      fitted.texts.push(text);
      fitted.size += text.length;
    }
  }
  return fitted;
}

/** Keeps track of this node's rows in the journal (`store/runs/journal.ts`), and of the results that it might add. */
export class Journal {
  private readonly writer = randomId();
  private serial = 0;
  /** It never goes back, so that deleting by age also goes oldest first. */
  private writtenAt = 0;
  private keptUntil = 0;
  /** Oldest first. `queued` has the runs that may still need the row. */
  private readonly rows = new Map<Peer, { serial: number; queued: CachedRun[] }[]>();
  private readonly unstored = new Map<Peer, Set<UnstoredResults>>();

  /** Makes the next row, which the caller must write. */
  addRow(peer: Peer, kind: "queued" | "released", runs: CachedRun[], { texts }: ResultTexts, now: number): JournalRow {
    const attempts: number[] = [];
    for (const { row } of runs) attempts.push(row.shard, row.fence!);
    const body = `{"${kind}":${JSON.stringify(attempts)},"results":[${texts.join()}]}`;
    const row = { serial: ++this.serial, queued: kind === "queued" ? runs : [] };
    if (!this.rows.get(peer)?.push(row)) this.rows.set(peer, [row]);
    this.writtenAt = Math.max(this.writtenAt, now);
    return { id: this.idOf(row.serial), executor: peer.id, written_at: this.writtenAt, body };
  }

  /**
   * For each executor, the last of its rows up to which no run is still queued. Those rows are needed only until the
   * reports that have arrived so far are stored.
   */
  spentRows(): [peer: Peer, through: number][] {
    return [...this.rows].flatMap(([peer, rows]): [Peer, number][] => {
      const needed = rows.findIndex((row) => (row.queued = row.queued.filter((run) => run.isQueued)).length > 0);
      return needed === 0 ? [] : [[peer, rows.at(needed < 0 ? -1 : needed - 1)!.serial]];
    });
  }

  /** Forgets these rows, and gives the ids that the caller must delete. */
  takeRows(peer: Peer, through: number, now: number): string[] {
    const rows = this.rows.get(peer);
    if (!rows || now < this.keptUntil) return [];
    const kept = rows.filter(({ serial }) => serial > through);
    if (kept.length > 0) this.rows.set(peer, kept);
    else this.rows.delete(peer);
    return rows.slice(0, rows.length - kept.length).map(({ serial }) => this.idOf(serial));
  }

  keepForAdoption(now: number): void {
    this.keptUntil = now + KEEP_FOR_ADOPTION;
  }

  addResults(results: UnstoredResults): void {
    if (results.doubts === 0) return;
    results.peer.inDoubt += results.doubts;
    if (!this.unstored.get(results.peer)?.add(results)) this.unstored.set(results.peer, new Set([results]));
  }

  resultsOf(peer: Peer): UnstoredResults[] {
    return [...(this.unstored.get(peer) ?? [])];
  }

  /** Safe to repeat, as both a batch and the journal may store the same results. */
  noteStored(results: UnstoredResults): void {
    const { peer } = results;
    const unstored = this.unstored.get(peer);
    if (!unstored?.delete(results)) return;
    peer.inDoubt -= results.doubts;
    results.doubts = 0;
    if (unstored.size === 0) this.unstored.delete(peer);
  }

  /** No batch of this node will store a result in a shard that it has given up, so none may make room by it. */
  discountResultsOutside(owned: ReadonlyMap<number, unknown>): void {
    for (const results of [...this.unstored.values()].flatMap((unstored) => [...unstored])) {
      const count = Math.min(results.doubts, shardsIn(results.message).filter((shard) => !owned.has(shard)).length);
      results.doubts -= count;
      results.peer.inDoubt -= count;
    }
  }

  /** For a cache that is being dropped. The next one counts these attempts again as it adopts them. */
  forgetResults(): void {
    for (const unstored of this.unstored.values()) for (const results of unstored) this.noteStored(results);
  }

  private idOf(serial: number): string {
    return `${this.writer}-${serial}`;
  }
}
