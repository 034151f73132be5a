/** Commits each batch. If that fails through one job or run, it commits the rest, so that the fault harms nothing else. */
import { messageOf } from "../../../model/errors.js";
import type { Logger } from "../../../runtime/logger.js";
import { performance } from "../../../runtime/timers.js";
import { holdLease } from "../../../store/cluster/leases.js";
import type { Database } from "../../../store/database.js";
import { setTriggerErrors } from "../../../store/jobs/firing.js";
import { CHECK_LOCKS_EVERY, type RowKeys } from "../../../store/row-locks.js";
import { type Unit, unitOfRun } from "../cache/unit.js";
import type { Batch } from "../planning/batch.js";
import type { CommitOutcome } from "../planning/planner.js";
import { commitBatch, type CommitOptions, rehearseBatch, rehearsePlainBatch } from "./commit.js";
import { findLockedUnits, rowsByUnit } from "./locks.js";
import { findRefusedUnits, type RefusedUnit, type StoreRefusal } from "./refusals.js";
import { OutdatedRunsError } from "./outdated.js";

/** How long a batch is tried while its failure has no unit to blame, as when a whole table is locked. */
const KEEP_TRYING_FOR = 10_000;
const RETRY_REFUSED_AFTER = 10_000;
/** A batch of up to this many runs that takes this many milliseconds has probably waited for a caller's transaction. */
const SMALL_BATCH = 200;
const SLOW_COMMIT = 100;
/** For this long after such a wait, or after finding a lock, small batches look for locks first. */
const EXPECT_LOCKS_FOR = 10_000;

export interface Committed extends CommitOutcome {
  /** The batch, without the units that could not be written. */
  written: Batch;
  /** Units that the cache must forget, until `takeReleased` returns them. */
  setAside: Unit[];
}

export class Committer {
  /** The units that are set aside, with the monotonic time of the next look, and the rows that must be free by then. */
  private readonly aside = new Map<Unit, { until: number; rows?: RowKeys }>();
  private expectsLocksUntil = 0;

  constructor(private readonly logger: Logger) {}

  async commit(db: Database, batch: Batch, options: CommitOptions): Promise<Committed> {
    const startedAt = performance.now();
    const isSmall = batch.runs.length <= SMALL_BATCH;
    const committed = { written: batch, setAside: [] as Unit[] };
    const leaveOut = (units: ReadonlyMap<Unit, unknown>): void => {
      if (units.size === 0) return;
      committed.written = committed.written.part((unit) => !units.has(unit));
      committed.setAside.push(...units.keys());
    };
    // A transaction that holds one job's rows may hold others', and looking costs less than waiting.
    let mayBeLocked =
      (isSmall && startedAt < this.expectsLocksUntil) ||
      (this.aside.size > 0 && [...this.aside.values()].some(({ rows }) => rows));
    for (;;) {
      if (mayBeLocked) leaveOut(await this.setAsideLocked(db, committed.written));
      try {
        const outcome = await commitBatch(db, committed.written, options);
        if (isSmall && db.isRemote && performance.now() > startedAt + SLOW_COMMIT) this.expectLocks();
        return { ...outcome, ...committed };
      } catch (error) {
        if (error instanceof OutdatedRunsError) {
          for (const unit of error.units) this.aside.set(unit, { until: 0 });
          leaveOut(new Map(error.units.map((unit) => [unit, true])));
          continue;
        }
        const cause = db.causeOf(error);
        if (cause === "outage" || performance.now() > startedAt + KEEP_TRYING_FOR) throw error;
        mayBeLocked = cause === "lock";
        if (mayBeLocked) continue;
        const refused = await this.setAsideRefused(db, committed.written, options);
        if (refused.length === 0 && cause === "refusal") throw error;
        // A unit whose refused values were replaced is written, and then read again: the cache may have a saved state that the store has not.
        committed.setAside.push(...refused.filter(({ mended }) => mended).map(({ unit }) => unit));
        leaveOut(new Map(refused.filter(({ mended }) => !mended).map((each) => [each.unit, each])));
      }
    }
  }

  /** Has the next `takeReleased` look at every unit that waits for a lock. */
  recheckLocks(): void {
    for (const wait of this.aside.values()) if (wait.rows) wait.until = 0;
  }

  /** The units that are worth trying again. Call it only while no batch is under way. */
  async takeReleased(db: Database): Promise<Unit[]> {
    if (this.aside.size === 0) return [];
    const now = performance.now();
    const due = [...this.aside].filter(([, { until }]) => until <= now);
    const locked = await findLockedUnits(
      db,
      due.flatMap(([unit, { rows }]): [Unit, RowKeys][] => (rows ? [[unit, rows]] : [])),
    );
    for (const [unit, wait] of due) {
      if (locked.has(unit)) wait.until = now + CHECK_LOCKS_EVERY;
      else this.aside.delete(unit);
    }
    return due.map(([unit]) => unit).filter((unit) => !locked.has(unit));
  }

  private expectLocks(): void {
    this.expectsLocksUntil = performance.now() + EXPECT_LOCKS_FOR;
  }

  private async setAsideLocked(db: Database, batch: Batch): Promise<Map<Unit, RowKeys>> {
    const locked = await findLockedUnits(db, [...rowsByUnit(batch)]);
    for (const [unit, rows] of locked) this.aside.set(unit, { until: 0, rows });
    if (locked.size > 0) this.expectLocks();
    return locked;
  }

  private async setAsideRefused(db: Database, batch: Batch, options: CommitOptions): Promise<RefusedUnit[]> {
    const rehearse = (part: Batch): Promise<StoreRefusal | undefined> =>
      rehearseBatch(db, part, options).then(
        () => undefined,
        (error: unknown) => {
          if (db.causeOf(error) === "outage") throw error;
          return {
            reason: messageOf(error),
            isClash: db.causeOf(error) !== "refusal" || error instanceof OutdatedRunsError,
          };
        },
      );
    await rehearsePlainBatch(db, batch, options).catch((error: unknown) => {
      if (db.causeOf(error) === "refusal" || db.causeOf(error) === "outage") throw error;
    });
    const refused = await findRefusedUnits(batch, rehearse);
    for (const each of refused) {
      this.aside.set(each.unit, { until: each.mended ? 0 : performance.now() + RETRY_REFUSED_AFTER });
      await this.report(db, batch, each, options);
    }
    return refused;
  }

  /** Says so in the log and, for a fire, on its trigger. */
  private async report(db: Database, batch: Batch, refused: RefusedUnit, { lease }: CommitOptions): Promise<void> {
    const { unit, reason, mended } = refused;
    const runs = batch.runs.map(({ row }) => row.id).filter((id) => unitOfRun(id) === unit);
    const what = runs.length > 0 ? `the run ${runs[0]}` : `a change to the job with the id ${unit}`;
    if (mended) return this.logger.warn({ runs }, `The database refused a value of ${what}: ${reason}`);
    this.logger.error({ runs }, `The database refuses ${what}, which will be tried again: ${reason}`);
    const error = JSON.stringify(`the database refuses its run: ${reason}`);
    const rows = batch.fired.filter(({ job }) => job.id === unit).map(({ row }) => ({ ...row, error }));
    // The trigger's row may be the very one that is refused.
    if (rows.length > 0)
      await db.transaction((tx) => holdLease(tx, lease).then(() => setTriggerErrors(tx, rows))).catch(() => {});
  }
}
