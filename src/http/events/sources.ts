/**
 * Finds what is new in the store. A source's first read gives no events, and only notes the present state. A source
 * changes its own state only after its last query, so a read that fails can be repeated and loses nothing.
 */
import type { ClusterEvent } from "../../model/cluster-events.js";
import type { Services } from "../../operations/calls/operation.js";
import { listExecutors } from "../../operations/monitoring/executors.js";
import { listNodes } from "../../operations/monitoring/nodes.js";
import { viewAudit } from "../../operations/security/audit.js";
import { readAuditRows, readAuditRowsAfter, readLatestAuditIds } from "../../store/security/audit.js";

export interface Source {
  read(): Promise<ClusterEvent[]>;
}

export const READ_EVERY = 500;
/**
 * For how many reads a row that commits late can still be found. Counting reads, not time, lets this outlast an outage.
 */
export const LOOKBACK_READS = 120;
/** More events than this in one read are replaced by one `lagged`, because sending them all would delay fires. */
export const MOST_PER_READ = 5000;
const GAPS_WATCHED = 5000;

/** Ids are given out before commit, so one that is missing below the highest may yet appear, and is watched for. */
export class AuditSource implements Source {
  private highest: number | undefined;
  private reads = 0;
  /** Missing ids, lowest first, with the read that found each missing. */
  private gaps = new Map<number, number>();

  constructor(private readonly services: Services) {}

  async read(): Promise<ClusterEvent[]> {
    const { db } = this.services;
    if (this.highest === undefined) return this.skipToEnd().then(() => []);
    const fresh = await readAuditRowsAfter(db, this.highest, MOST_PER_READ + 1);
    if (fresh.length > MOST_PER_READ) return this.skipToEnd().then(() => [{ type: "lagged" }]);
    const late = await readAuditRows(db, [...this.gaps.keys()]);
    this.reads++;
    for (const { id } of late) this.gaps.delete(id);
    this.advance(this.highest, fresh);
    return [...late, ...fresh].map((row) => ({ type: "change", change: viewAudit(row) }));
  }

  private async skipToEnd(): Promise<void> {
    const latest = await readLatestAuditIds(this.services.db, GAPS_WATCHED);
    this.gaps.clear();
    this.advance(latest.length < GAPS_WATCHED ? 0 : latest.at(-1)!.id, latest.reverse());
  }

  private advance(from: number, rows: { id: number }[]): void {
    const highest = (this.highest = rows.at(-1)?.id ?? from);
    const present = new Set(rows.map((row) => row.id));
    const watched = [...this.gaps].filter(([, since]) => this.reads - since < LOOKBACK_READS);
    for (let id = Math.max(from, highest - rows.length - GAPS_WATCHED) + 1; id < highest; id++) {
      if (!present.has(id)) watched.push([id, this.reads]);
    }
    this.gaps = new Map(watched.slice(-GAPS_WATCHED));
  }
}

type MemberChange = "joined" | "changed" | "left";

/** Compares a short list with what it was at the last read. */
function watchList<Member extends { id: string; state: string }>(
  list: () => Promise<Member[]>,
  toEvent: (change: MemberChange, member: Member) => ClusterEvent,
): Source {
  let known: Map<string, Member> | undefined;
  return {
    async read() {
      const members = await list();
      const present = new Map(members.map((member) => [member.id, member]));
      const before = known ?? present;
      known = present;
      const changed = members.filter(({ id, state }) => before.get(id)?.state !== state);
      return [
        ...changed.map((member) => toEvent(before.has(member.id) ? "changed" : "joined", member)),
        ...[...before.values()].filter(({ id }) => !present.has(id)).map((member) => toEvent("left", member)),
      ];
    },
  };
}

export function nodeSource(services: Services): Source {
  return watchList(
    () => listNodes(services),
    (change, { id, label, state }) => ({ type: `node:${change}`, node: { id, label, state } }),
  );
}

export function executorSource(services: Services): Source {
  return watchList(
    async () =>
      (await listExecutors(services)).flatMap(({ id, label, state, pool }) =>
        id === null || pool === null ? [] : [{ id, label, state, pool }],
      ),
    (change, executor) => ({ type: `executor:${change}`, executor }),
  );
}
