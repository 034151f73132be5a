/**
 * The results of attempts whose unit is set aside. Their executor would send them again when the unit is adopted, but it
 * may die before then, and a run that is known to have ended would be `lost`. The node may die too, so they also go to the
 * journal, which needs none of the unit's rows.
 */
import type { ResultsMessage, Update } from "../../../link/messages.js";
import type { Peer } from "../../executors/peer.js";
import type { Cache } from "../cache/cache.js";
import { fitResults, type UnstoredResults } from "../cache/journal.js";
import type { OwnedShard } from "../cache/shard.js";
import { type Unit, unitOfRun } from "../cache/unit.js";
import type { Batch, Planning } from "./batch.js";
import type { ReceivedReport } from "./reports.js";

interface Attempt {
  unit: Unit;
  shard: OwnedShard;
  fence: number;
  /** It counts toward this executor's limit until it has a result, which then counts in its place until the journal has it. */
  countsAt: Peer | undefined;
  result?: ReceivedReport;
}

function stopCounting(attempt: Attempt): void {
  if (attempt.countsAt) attempt.countsAt.inDoubt--;
  attempt.countsAt = undefined;
}

const keyOf = (shard: number, fence: number): string => `${shard} ${fence}`;

/** Each result as a message of its own, by its attempt's key. */
function split(message: ResultsMessage): [string, ResultsMessage][] {
  if (message.type === "results")
    return message.results.map((result) => [keyOf(result.shard, result.fence), { ...message, results: [result] }]);
  return Array.from({ length: message.work.length / 4 }, (_, i) => {
    const work = message.work.slice(4 * i, 4 * i + 4);
    return [keyOf(work[0]!, work[1]!), { ...message, work }];
  });
}

export class SetAsideResults {
  private readonly attempts = new Map<string, Attempt>();
  private notInJournal: UnstoredResults[] = [];

  constructor(private readonly cache: Cache) {}

  /** Call before the cache forgets the units. `batch` is the one that they were left out of, as it was planned. */
  expect(units: Unit[], batch: Batch, now: number): void {
    const wanted = new Set(units);
    const add = ({ id, shard: number, fence }: Pick<Update, "id" | "shard" | "fence">, countsAt?: Peer): void => {
      const unit = unitOfRun(id);
      const shard = this.cache.shards.get(number);
      if (!shard || !wanted.has(unit)) return;
      this.attempts.set(keyOf(number, fence), { unit, shard, fence, countsAt });
      if (countsAt) countsAt.inDoubt++;
    };
    for (const result of [...batch.acks.values()].flat()) add(result);
    for (const run of [...this.cache.shards.values()].flatMap(({ running }) => running.values())) {
      const { row, inDoubt, hasLeft, peer } = run;
      if (!wanted.has(unitOfRun(row.id))) continue;
      add({ ...row, fence: row.fence! }, inDoubt ? peer : undefined);
      // Once the cache has forgotten it, it will never be sent.
      if (inDoubt && !hasLeft)
        this.keepFrom({ peer: peer!, message: { type: "results", results: [run.asReturned()] }, at: now });
    }
    for (const results of batch.storedResults) this.keepFrom(results);
  }

  keepFrom({ peer, message, at }: Omit<UnstoredResults, "doubts">): void {
    if (this.attempts.size === 0) return;
    for (const [key, report] of split(message)) {
      const attempt = this.attempts.get(key);
      if (!attempt || attempt.result) continue;
      attempt.result = { peer, report, at };
      stopCounting(attempt);
      const unstored = { peer, message: report, at, doubts: 1 };
      this.cache.journal.addResults(unstored);
      this.notInJournal.push(unstored);
    }
  }

  /** Has the batch write those that fit. One that is too large stops counting all the same, or a locked job could hold up all others. */
  addToJournal({ batch, now }: Planning): void {
    // One with no doubts left is in the journal already, or in a shard whose next owner may have sent its run again.
    const wanted = this.notInJournal.filter(({ doubts, isInBatch }) => doubts > 0 && !isInBatch);
    for (const peer of new Set(wanted.map((each) => each.peer))) {
      const fitted = fitResults(wanted.filter((each) => each.peer === peer));
      batch.journalRows.push(this.cache.journal.addRow(peer, "released", [], fitted, now));
      for (const each of fitted.results) batch.storeResults(each);
    }
    for (const each of wanted.filter(({ isTooLarge }) => isTooLarge)) batch.storeResults(each);
    this.notInJournal = wanted.filter(({ isInBatch }) => !isInBatch);
  }

  /** Call once released units have been adopted. Gives the results of those attempts that the store still has as running. */
  takeAdopted(): ReceivedReport[] {
    const released = this.take(({ unit }) => !this.cache.setAside.has(unit));
    return released.flatMap(({ shard, fence, result }) => (shard.running.get(fence) && result) || []);
  }

  takeAll(): ReceivedReport[] {
    return this.take(() => true).flatMap(({ result }) => result ?? []);
  }

  /** Those in a shard that has been given up meanwhile are dropped, since its next owner may have sent them again. */
  private take(isWanted: (attempt: Attempt) => boolean): Attempt[] {
    const taken = [...this.attempts].filter(([, attempt]) => isWanted(attempt));
    for (const [key, attempt] of taken) {
      this.attempts.delete(key);
      stopCounting(attempt);
    }
    return taken.map(([, attempt]) => attempt).filter(({ shard }) => this.cache.shards.get(shard.id) === shard);
  }
}
