/**
 * Finds what the database refuses in a batch, whatever its reason, by writing parts of it and rolling them back. A value
 * that a task produced is replaced by a note that says so. Anything else cannot be mended here.
 */
import { findFailing } from "../../../runtime/bisect.js";
import { dropRefusedOutput, type RunRecord } from "../../../runs/lifecycle.js";
import { dropRefusedLog, refusalError, standInsFor } from "../../../runs/refused.js";
import type { Unit } from "../cache/unit.js";
import { Batch } from "../planning/batch.js";

/** Resolves to the database's reason if it would refuse this batch. */
export type Rehearsal = (batch: Batch) => Promise<StoreRefusal | undefined>;

export interface StoreRefusal {
  reason: string;
  /** It is about another row or another transaction, so no value of this batch is to blame. */
  isClash: boolean;
}

export interface RefusedUnit {
  unit: Unit;
  reason: string;
  /** The refused values have been replaced, and the database takes the rest. */
  mended: boolean;
}

function batchOf(fill: (batch: Batch) => unknown): Batch {
  const batch = new Batch();
  fill(batch);
  return batch;
}

/** Enough to find one refused line among 10,000. Firing waits meanwhile, so past this the lines still in doubt stay replaced. */
const TRIES_PER_LOG = 30;

/** Puts back as many of a run's replaced lines as the database takes, by halves. */
async function restoreSoundLines(
  { newLog = [] }: RunRecord,
  keepLines: (isKept: (index: number) => boolean) => void,
  isTaken: () => Promise<boolean>,
): Promise<void> {
  const count = newLog.reduce((sum, chunk) => sum + chunk.end_line - chunk.first_line, 0);
  const kept = new Uint8Array(count);
  const ranges: [from: number, to: number][] = count > 0 ? [[0, count]] : [];
  for (let tries = 0; tries < Math.min(ranges.length, TRIES_PER_LOG); tries++) {
    const [from, to] = ranges[tries]!;
    keepLines((i) => kept[i] === 1 || (i >= from && i < to));
    const middle = Math.floor((from + to) / 2);
    if (await isTaken()) kept.fill(1, from, to);
    else if (middle > from) ranges.push([from, middle], [middle, to]);
  }
  keepLines((i) => kept[i] === 1);
}

/** Changes the runs and late results of `part`, and takes from `whole` the saved states that are refused. */
async function replaceValues(part: Batch, whole: Batch, rehearse: Rehearsal): Promise<void> {
  const reasonAgainst = async (fill: (batch: Batch) => unknown): Promise<string | undefined> => {
    const refusal = await rehearse(batchOf(fill));
    return refusal && !refusal.isClash ? refusal.reason : undefined;
  };
  for (const job of part.savedStates) {
    const reason = await reasonAgainst((batch) => batch.savedStates.add(job));
    if (reason === undefined) continue;
    whole.savedStates.delete(job);
    const saver = part.runs.find(({ row }) => row.fence === job.stateFence);
    if (saver) dropRefusedOutput(saver, refusalError("saved state", reason));
  }
  for (const state of part.lateStates) {
    if (await reasonAgainst((batch) => batch.lateStates.push(state)))
      whole.lateStates.splice(whole.lateStates.indexOf(state), 1);
  }
  for (const run of part.runs.filter(({ row }) => row.attempt > 0)) {
    const alone = (batch: Batch): unknown => batch.runs.push(run);
    let reason = await reasonAgainst(alone);
    if (reason === undefined) continue;
    const keepLines = dropRefusedLog(run, reason);
    if ((reason = await reasonAgainst(alone)) !== undefined) dropRefusedOutput(run, refusalError("result", reason));
    await restoreSoundLines(run, keepLines, async () => (await reasonAgainst(alone)) === undefined);
  }
  for (const late of part.late) {
    const alone = (batch: Batch): unknown => batch.late.push(late);
    let reason = await reasonAgainst(alone);
    for (const result of reason === undefined ? [] : standInsFor(late.result, reason)) {
      late.result = result;
      if ((reason = await reasonAgainst(alone)) === undefined) break;
    }
    // The run then stays recorded as lost, which is true as far as the store can know.
    if (reason !== undefined) whole.late.splice(whole.late.indexOf(late), 1);
  }
}

export async function findRefusedUnits(batch: Batch, rehearse: Rehearsal): Promise<RefusedUnit[]> {
  const partOf = (units: Unit[]): Batch => {
    const wanted = new Set(units);
    return batch.part((unit) => wanted.has(unit));
  };
  const found: RefusedUnit[] = [];
  for (const [unit, refusal] of await findFailing([...batch.units()], (units) => rehearse(partOf(units)))) {
    await replaceValues(partOf([unit]), batch, rehearse);
    const left = await rehearse(partOf([unit]));
    found.push({ unit, reason: (left ?? refusal).reason, mended: !left });
  }
  return found;
}
