/**
 * What a node knows of its attempts, and has not stored, when it must drop its cache: the results that have arrived, and
 * which runs in doubt it has yet to send. Executors would say the same again, but one may die before the node has recovered. So the
 * node takes this along into its next cycle, as if the executors had just said it.
 */
import type { Result } from "../../../link/messages.js";
import type { Cache } from "../cache/cache.js";
import type { ReceivedReport } from "./reports.js";

export interface Leftovers {
  reports: ReceivedReport[];
  /** By shard, the epoch that the node had. */
  epochs: ReadonlyMap<number, number>;
}

export function collectLeftovers(cache: Cache, unstored: ReceivedReport[], now: number): Leftovers {
  const shards = [...cache.shards.values()];
  const unsent = shards.flatMap((shard) => shard.running.values().filter((run) => run.inDoubt && !run.hasLeft));
  const returned = unsent.map((run): ReceivedReport => ({
    peer: run.peer!,
    report: { type: "results", results: [run.asReturned()] },
    at: now,
  }));
  return { reports: [...unstored, ...returned], epochs: new Map(shards.map(({ id, epoch }) => [id, epoch])) };
}

/** The reports that still hold, now that the cache has its shards again. */
export function validReports({ reports, epochs }: Leftovers, cache: Cache): ReceivedReport[] {
  // If another node has had the shard in between, it may have sent the runs that this one had not.
  const holds = ({ outcome, shard }: Result): boolean =>
    outcome !== "returned" || cache.shards.get(shard)?.epoch === (epochs.get(shard) ?? NaN) + 1;
  return reports.flatMap(({ peer, report, at }): ReceivedReport[] => {
    if (report.type === "results") return [{ peer, report: { ...report, results: report.results.filter(holds) }, at }];
    return report.type === "successes" ? [{ peer, report, at }] : [];
  });
}
