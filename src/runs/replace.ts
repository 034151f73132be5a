/**
 * `onDuplicate: "replace"`. This is the one write to a pending run's row, apart from its cancel flag, that its shard's owner
 * does not make. The owner may have the old row in its cache, so each replacement is counted in the run and in its key's
 * row, and the owner compares the two whenever it writes a run that may have been replaced: see `committing/outdated.ts`.
 */
import { noticePendingRuns, noticeReplacedRuns } from "../store/changes.js";
import { giveWay } from "../store/row-locks.js";
import { countReplacements, freeKeys, lockKeys } from "../store/runs/keys.js";
import { lockOpenRuns, rewriteOpenRuns } from "../store/runs/open.js";
import type { Session } from "../store/session.js";
import type { OpenRunRow } from "../store/tables.js";
import { isReplaceable, recordOf, replaceRun, rowToSave, type RunRecord } from "./lifecycle.js";
import { submitRuns } from "./submit.js";

const hashOf = (run: RunRecord): string => run.detail!.key!.hash;

/** Rewrites the holders that have not started, and frees the keys of the others. Resolves to the hashes of the former. */
async function rewriteOrFree(
  tx: Session,
  latest: Map<string, { run: RunRecord; holder: string }>,
  holdsOtherKeys: boolean,
): Promise<Set<string>> {
  const keys = (await lockKeys(tx, [...latest.keys()])).filter(
    ({ hash, run_id }) => latest.get(hash)!.holder === run_id,
  );
  // A key that has just passed to another run must be claimed again, after keys that sort behind it.
  if (keys.length < latest.size && holdsOtherKeys) giveWay(tx);
  const holders = await lockOpenRuns(
    tx,
    keys.map(({ run_id }) => run_id),
  );
  const rewritten = holders.map(recordOf).filter(isReplaceable);
  for (const holder of rewritten) replaceRun(holder, latest.get(hashOf(holder))!.run);
  const rows: OpenRunRow[] = rewritten.map(rowToSave);
  const counts = rewritten.map((run) => ({ hash: hashOf(run), run_id: run.row.id, replaced: run.detail!.replaced! }));
  const done = new Set(rewritten.map(hashOf));
  await rewriteOpenRuns(tx, rows);
  await countReplacements(tx, counts);
  // In this order, the owner drops the old run before it reads the new.
  await noticeReplacedRuns(
    tx,
    counts.map(({ run_id, replaced }) => [run_id, replaced]),
  );
  await noticePendingRuns(tx, rows);
  await freeKeys(
    tx,
    keys.map(({ hash }) => hash).filter((hash) => !done.has(hash)),
  );
  return done;
}

/** Like `submitRuns`, for one-offs in the order of their calls. Each that `replaces` takes the place of its key's holder. */
export async function submitOneOffs(tx: Session, runs: RunRecord[], now: number): Promise<string[]> {
  const ids = await submitRuns(tx, runs, now);
  const mustReplace = (i: number): boolean => runs[i]!.replaces === true && ids[i] !== runs[i]!.row.id;
  for (let left = [...runs.keys()].filter(mustReplace); left.length > 0; left = left.filter(mustReplace)) {
    const done = await rewriteOrFree(
      tx,
      new Map(left.map((i) => [hashOf(runs[i]!), { run: runs[i]!, holder: ids[i]! }])),
      runs.length > 1,
    );
    left = left.filter((i) => !done.has(hashOf(runs[i]!)));
    const holders = await submitRuns(
      tx,
      left.map((i) => runs[i]!),
      now,
    );
    for (const [n, i] of left.entries()) ids[i] = holders[n]!;
  }
  return ids;
}
