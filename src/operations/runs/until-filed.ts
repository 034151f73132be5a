import { setTimeout as sleep } from "node:timers/promises";
import { backoff } from "../../runtime/backoff.js";
import { performance } from "../../runtime/timers.js";
import { findUnfiled } from "../../store/runs/by-id.js";
import type { Session } from "../../store/session.js";

/** Milliseconds. An owner that is running hears of a cancel within a second. */
const FILED_WITHIN = 5000;

/** A run that is pending, or is given up by force, counts as cancelled at once, but can be retried only when its owner has moved it to history. */
export async function untilFiled(db: Session, ids: string[]): Promise<void> {
  const giveUpAt = performance.now() + FILED_WITHIN;
  for (let looks = 1; (await findUnfiled(db, ids)).length > 0 && performance.now() < giveUpAt; looks++)
    await sleep(backoff(looks, 5, 200));
}
