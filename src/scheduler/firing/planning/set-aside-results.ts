/**
 * The results of attempts whose unit is set aside. Their executor would send them again when the unit is adopted, but it
 * may die before then, and a run that is known to have ended would be `lost`.
 */
import type { ResultsMessage, Update } from "../../../link/messages.js";
import type { Peer } from "../../executors/peer.js";
import type { Cache } from "../cache/cache.js";
import type { UnstoredResults } from "../cache/journal.js";
import type { OwnedShard } from "../cache/shard.js";
import { type Unit, unitOfRun } from "../cache/unit.js";
import type { Batch } from "./batch.js";
import type { ReceivedReport } from "./reports.js";

interface Attempt {
  unit: Unit;
  shard: OwnedShard;
  fence: number;
  /** Until it ends it counts toward this executor's limit. After that it must not, or one locked job could hold up all others. */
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

  constructor(private readonly cache: Cache) {}

  /** Call before the cache forgets the units. `batch` is the one that they were left out of, as it was planned. */
  expect(units: Unit[], batch: Batch): void {
    const wanted = new Set(units);
    const add = ({ id, shard: number, fence }: Pick<Update, "id" | "shard" | "fence">, countsAt?: Peer): void => {
      const unit = unitOfRun(id);
      const shard = this.cache.shards.get(number);
      if (!shard || !wanted.has(unit)) return;
      this.attempts.set(keyOf(number, fence), { unit, shard, fence, countsAt });
      if (countsAt) countsAt.inDoubt++;
    };
    for (const result of [...batch.acks.values()].flat()) add(result);
    for (const { row, inDoubt, hasLeft, peer } of [...this.cache.shards.values()].flatMap(({ running }) =>
      running.values(),
    ))
      add({ ...row, fence: row.fence! }, inDoubt && hasLeft ? peer : undefined);
    for (const results of batch.storedResults) this.keepFrom(results);
  }

  keepFrom({ peer, message, at }: UnstoredResults): void {
    if (this.attempts.size === 0) return;
    for (const [key, report] of split(message)) {
      const attempt = this.attempts.get(key);
      if (!attempt) continue;
      attempt.result ??= { peer, report, at };
      stopCounting(attempt);
    }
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
