/** Stores the one-offs of an actor's calls in one transaction, without holding all of a large call's at once. */
import type { Scheduled } from "../../model/run.js";
import type { RunRecord } from "../../runs/lifecycle.js";
import { submitOneOffs } from "../../runs/replace.js";
import { Pacer } from "../../runtime/pacer.js";
import type { Session } from "../../store/session.js";
import { APPLICATION, type AuditEntry, type Context } from "../calls/operation.js";

/**
 * A long lane is stored in parts of this many runs. At least as many are left for its last part, because owners are told
 * of a short part's runs by name, and might start those ahead of the others.
 */
const PART = 2500;

export interface OneOffCall {
  task: string;
  /** Called again if the transaction is. */
  runs: () => Iterable<RunRecord>;
}

interface StoredCall {
  task: string;
  outcomes: Scheduled[];
  /** For each group, the runs that were made or replaced. */
  counts: Map<string, number>;
  firstDue: number;
}

interface Waiting {
  run: RunRecord;
  call: StoredCall;
  index: number;
}

const hashOf = ({ run }: Waiting): string => run.detail?.key?.hash ?? "";

async function submit(tx: Session, waiting: Waiting[], now: number): Promise<void> {
  const ids = await submitOneOffs(
    tx,
    waiting.map(({ run }) => run),
    now,
  );
  for (const [i, { run, call, index }] of waiting.entries()) {
    const duplicate = ids[i] !== run.row.id;
    call.outcomes[index] = { id: ids[i]!, duplicate };
    if (run.replaces ?? !duplicate) call.counts.set(run.row.job_group, (call.counts.get(run.row.job_group) ?? 0) + 1);
  }
}

async function submitCalls(tx: Session, calls: OneOffCall[], now: number): Promise<StoredCall[]> {
  const stored: StoredCall[] = [];
  const keyed: Waiting[] = [];
  const lanes = new Map<string | null, Waiting[]>();
  const pacer = new Pacer();
  for (const { task, runs } of calls) {
    const call: StoredCall = { task, outcomes: [], counts: new Map(), firstDue: Infinity };
    stored.push(call);
    for (const run of runs()) {
      const waiting = { run, call, index: call.outcomes.length++ };
      call.firstDue = Math.min(call.firstDue, run.dueAt);
      const lane = lanes.get(run.row.lane) ?? [];
      lanes.set(run.row.lane, lane);
      (hashOf(waiting) ? keyed : lane).push(waiting);
      if (lane.length > 2 * PART) await submit(tx, lane.splice(0, PART), now);
      if (pacer.isDue) await pacer.rest();
    }
  }
  // Keys are claimed in one order everywhere, so that two callers wait for each other and do not deadlock.
  keyed.sort((a, b) => (hashOf(a) < hashOf(b) ? -1 : Number(hashOf(a) > hashOf(b))));
  await submit(tx, [...lanes.values(), keyed].flat(), now);
  return stored;
}

const describe = ({ task, counts }: StoredCall): AuditEntry[] =>
  [...counts].map(([group, runs]) => ({ group, target: task, detail: { runs } }));

/** Gives each call's outcomes. */
export async function storeOneOffs(context: Context, calls: OneOffCall[]): Promise<Scheduled[][]> {
  const stored = await context.write(
    (tx) => submitCalls(tx, calls, context.now()),
    // The application's own calls are not audited: they are its ordinary traffic, and each run is a record already.
    (all) => (context.actor === APPLICATION ? [] : all.flatMap(describe)),
    (all) => Math.min(...all.map(({ firstDue }) => firstDue)),
  );
  return stored.map(({ outcomes }) => outcomes);
}
