/**
 * Finds what is new in the store. A source's first read only learns where things stand. A source changes its own
 * state only after its last query, so a read that fails can be repeated and loses nothing.
 */
import sql, { join, raw } from "sql-template-tag";
import type { ClusterEvent } from "../../model/cluster-events.js";
import { type FinishedState, isoTime } from "../../model/run.js";
import type { Services } from "../../operations/calls/operation.js";
import { listExecutors } from "../../operations/monitoring/executors.js";
import { listNodes } from "../../operations/monitoring/nodes.js";
import { type AuditRow, viewAudit } from "../../operations/security/audit.js";
import type { FinishedRunRow } from "../../store/tables.js";

export interface Source {
  read(): Promise<ClusterEvent[]>;
}

export const READ_EVERY = 500;
/** How long a late row is watched for. It is counted in reads, so that it does not run out during an outage. */
const PATIENCE = 120;
/** More news than this in one read is told as `lagged`, because relaying it would delay fires. */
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
    const fresh = await db.all<AuditRow>(
      sql`SELECT * FROM {audit} WHERE id > ${this.highest} ORDER BY id LIMIT ${MOST_PER_READ + 1}`,
    );
    if (fresh.length > MOST_PER_READ) return this.skipToEnd().then(() => [{ type: "lagged" }]);
    const late = await db.allAmong<AuditRow>(
      "bigint",
      [...this.gaps.keys()],
      (among) => sql`SELECT * FROM {audit} WHERE id ${among} ORDER BY id`,
    );
    this.reads++;
    for (const { id } of late) this.gaps.delete(id);
    this.advance(this.highest, fresh);
    return [...late, ...fresh].map((row) => ({ type: "change", change: viewAudit(row) }));
  }

  private async skipToEnd(): Promise<void> {
    const latest = await this.services.db.all<{ id: number }>(
      sql`SELECT id FROM {audit} ORDER BY id DESC LIMIT ${GAPS_WATCHED}`,
    );
    this.gaps.clear();
    this.advance(latest.length < GAPS_WATCHED ? 0 : latest.at(-1)!.id, latest.reverse());
  }

  private advance(from: number, rows: { id: number }[]): void {
    const highest = (this.highest = rows.at(-1)?.id ?? from);
    const present = new Set(rows.map((row) => row.id));
    const watched = [...this.gaps].filter(([, since]) => this.reads - since < PATIENCE);
    for (let id = Math.max(from, highest - rows.length - GAPS_WATCHED) + 1; id < highest; id++) {
      if (!present.has(id)) watched.push([id, this.reads]);
    }
    this.gaps = new Map(watched.slice(-GAPS_WATCHED));
  }
}

/** Most reads look back only this many reads; every so often one looks back as far as patience allows. */
const GLANCE = 6;
export const SWEEP_EVERY = 10;
const RUNS_REMEMBERED = 30_000;
const RUN_COLUMNS = raw("id, job_group, job_name, trigger_name, pool, task, state, scheduled_at, finished_at, attempt");

type Ending = Pick<FinishedRunRow, "id" | "finished_at">;

/** A run that is retried by hand finishes again under the same id. */
const keyOf = ({ id, finished_at }: Ending): string => `${id} ${finished_at}`;

function runEvent(row: FinishedRunRow): ClusterEvent {
  const { id, job_group: group, job_name: job, trigger_name: trigger, pool, task, attempt } = row;
  const times = { scheduledAt: isoTime(row.scheduled_at), finishedAt: isoTime(row.finished_at) };
  const state = row.state as FinishedState;
  return { type: "run:finished", run: { id, group, job, trigger, pool, task, state, ...times, attempt } };
}

/**
 * A run is stored some time after it finished: moments as a rule, but many seconds after a failover. So each read
 * goes back over a stretch that has been read already, and tells the runs that it has not seen.
 */
export class RunSource implements Source {
  /** When the latest reads began, oldest first. Every run seen that finished since the first is in `seen`. */
  private marks: number[] = [];
  private readonly seen = new Map<string, number>();
  private reads = 0;

  constructor(
    private readonly services: Services,
    private readonly states: readonly FinishedState[],
  ) {}

  async read(): Promise<ClusterEvent[]> {
    const { db } = this.services;
    const now = this.services.now();
    const first = this.marks.length === 0;
    const marks = first ? [now - PATIENCE * READ_EVERY] : this.marks;
    const from = this.reads % SWEEP_EVERY === 0 ? marks[0]! : (marks.at(-GLANCE) ?? marks[0]!);
    const most = first ? RUNS_REMEMBERED : MOST_PER_READ;
    const endings = await db.all<Ending>(sql`SELECT id, finished_at FROM {runs}
      WHERE state IN (${join(this.states)}) AND finished_at >= ${from} LIMIT ${this.seen.size + most + 1}`);
    const fresh = new Map(endings.filter((each) => !this.seen.has(keyOf(each))).map((each) => [keyOf(each), each]));
    if (fresh.size > most) {
      this.marks = [now + 1];
      this.forget();
      return first ? [] : [{ type: "lagged" }];
    }

    const ids = first ? [] : [...fresh.values()].map((each) => each.id);
    const rows = await db.allAmong<FinishedRunRow>(
      "id",
      ids,
      (among) => sql`SELECT ${RUN_COLUMNS} FROM {runs} WHERE id ${among}`,
    );
    for (const [key, each] of fresh) this.seen.set(key, each.finished_at);
    this.marks = [...marks, Math.max(now, marks.at(-1)!)].slice(-PATIENCE);
    if (this.reads++ % SWEEP_EVERY === 0 || this.seen.size > RUNS_REMEMBERED) this.forget();
    return rows
      .filter((row) => fresh.has(keyOf(row)))
      .sort((a, b) => a.finished_at - b.finished_at)
      .map(runEvent);
  }

  /** In a busy cluster, patience gives way to the bound on memory. */
  private forget(): void {
    for (;;) {
      for (const [key, finishedAt] of this.seen) if (finishedAt < this.marks[0]!) this.seen.delete(key);
      if (this.seen.size <= RUNS_REMEMBERED || this.marks.length === 1) return;
      this.marks.splice(0, Math.ceil(this.marks.length / 10));
    }
  }
}

type Move = "joined" | "changed" | "left";

/** Compares a short list with how it stood at the last read. */
function watchList<Member extends { id: string; state: string }>(
  list: () => Promise<Member[]>,
  tell: (move: Move, member: Member) => ClusterEvent,
): Source {
  let known: Map<string, Member> | undefined;
  return {
    async read() {
      const members = await list();
      const present = new Map(members.map((member) => [member.id, member]));
      const before = known ?? present;
      known = present;
      const moved = members.filter(({ id, state }) => before.get(id)?.state !== state);
      return [
        ...moved.map((member) => tell(before.has(member.id) ? "changed" : "joined", member)),
        ...[...before.values()].filter(({ id }) => !present.has(id)).map((member) => tell("left", member)),
      ];
    },
  };
}

export function nodeSource(services: Services): Source {
  return watchList(
    () => listNodes(services),
    (move, { id, label, state }) => ({ type: `node:${move}`, node: { id, label, state } }),
  );
}

export function executorSource(services: Services): Source {
  return watchList(
    async () =>
      (await listExecutors(services)).flatMap(({ id, label, state, pool }) =>
        id === null || pool === null ? [] : [{ id, label, state, pool }],
      ),
    (move, executor) => ({ type: `executor:${move}`, executor }),
  );
}
