/**
 * Each destination has at most one message that is gathering news. Its first attempt fixes its content
 * (`sealed_at`). From then on it is sent unchanged, under one id, until it is accepted or too old.
 */
import type { Alert } from "../model/alert.js";
import { randomId } from "../model/ids.js";
import { backoff } from "../runtime/backoff.js";
import {
  makeDeliveriesDue,
  readRecentDeliveries,
  readUnsentDeliveries,
  saveAttemptOutcome,
  saveDeliveryProgress,
  saveGathering,
  trimDeliveries,
} from "../store/alerts/deliveries.js";
import { lockAlerts } from "../store/alerts/lock.js";
import type { Session } from "../store/session.js";
import type { DeliveryRow } from "../store/tables.js";
import { MINUTE } from "../time/civil.js";
import { type Destination, wants } from "./destination.js";
import { addTo, type Digest, emptyDigest } from "./digest.js";
import type { Keyring } from "./keyring.js";
import { readStored } from "./notes.js";
import { ATTEMPT_TIMEOUT, type SendFailure } from "./send.js";
import { CANNOT_DECRYPT, decryptDestination, readDestinations } from "./stored-destinations.js";

export const DELIVERY_STATES = ["gathering", "sending", "delivered", "failed"] as const;

/** A message goes once the news has stopped for a moment, or its first alert has waited long enough. */
const QUIET = 10_000;
const LONGEST_GATHERING = MINUTE;
/** Messages are a minute apart for each one sent within this time, so that a long outage does not flood anyone. */
const RECENT = 30 * MINUTE;
const LONGEST_GAP = 5 * MINUTE;
/** A message waits behind an undelivered one, to arrive in order. The wait ends, as the first may never be accepted. */
const LONGEST_QUEUEING = 60 * MINUTE;
const FIRST_BACKOFF = 5000;
const LONGEST_BACKOFF = 5 * MINUTE;
const GIVE_UP_AFTER = 3 * 24 * 60 * MINUTE;
const KEPT_PER_DESTINATION = 100;

/** Ids sort by time. */
export const messageId = (now: number): string => `msg_${now.toString(36).padStart(9, "0")}${randomId()}`;

export const digestOf = (row: DeliveryRow): Digest => readStored<Digest>(row.digest) ?? emptyDigest();

function newMessage(destination: string, now: number): DeliveryRow {
  const blank = { attempts: 0, error: null, recipients_left: null, sealed_at: null, tried_at: null, due_at: null };
  const digest = JSON.stringify(emptyDigest());
  return { id: messageId(now), destination, state: "gathering", digest, created_at: now, ...blank };
}

export async function addToMessages(tx: Session, news: Alert[], now: number): Promise<void> {
  if (news.length === 0) return;
  for (const { name, settings } of await readDestinations(tx)) {
    const wanted = news.filter((alert) => wants(settings, alert));
    if (wanted.length === 0) continue;
    const latest = await readRecentDeliveries(tx, name, now - RECENT);
    const row = latest.find(({ state }) => state === "gathering") ?? newMessage(name, now);
    const digest = digestOf(row);
    for (const alert of wanted) addTo(digest, alert);
    const sealed = latest.flatMap((each) => each.sealed_at ?? []);
    const gapEnds = Math.max(0, ...sealed) + Math.min(sealed.length * MINUTE, LONGEST_GAP);
    row.digest = JSON.stringify(digest);
    row.due_at = Math.max(Math.min(now + QUIET, row.created_at + LONGEST_GATHERING), gapEnds);
    await saveGathering(tx, row);
  }
}

export interface Claim {
  row: DeliveryRow;
  destination: Destination;
}

/**
 * Takes the next message of each destination that is not `busy`. The attempt is counted, and the next one planned,
 * before it is made: so no other node makes it too, and a crash in the middle only delays the message. One whose
 * destination this node cannot decrypt is given that as its error, and stays due for any node that can.
 */
export async function claimDue(
  tx: Session,
  now: number,
  busy: ReadonlySet<string>,
  keyring: Keyring,
): Promise<Claim[]> {
  await lockAlerts(tx);
  const unsent = await readUnsentDeliveries(tx);
  const destinations = new Map((await readDestinations(tx)).map((stored) => [stored.name, stored]));
  const claims = new Map<string, Claim>();
  const blocked = new Map<string, number>();
  const changed: DeliveryRow[] = [];
  for (const row of unsent) {
    const { destination: name } = row;
    const stored = destinations.get(name);
    const ahead = blocked.get(name);
    const queueEnds = row.created_at + LONGEST_QUEUEING;
    if (row.due_at! <= now && !busy.has(name) && !claims.has(name)) {
      const destination = stored && decryptDestination(stored, keyring);
      if (!stored || stored.settings.type === "heartbeat") {
        Object.assign(row, { state: "failed", due_at: null, error: JSON.stringify("its destination is gone") });
      } else if (!destination) {
        if (row.error === JSON.stringify(CANNOT_DECRYPT)) continue;
        row.error = JSON.stringify(CANNOT_DECRYPT);
      } else if (ahead !== undefined && now < queueEnds) {
        row.due_at = Math.min(ahead, queueEnds);
      } else {
        row.sealed_at ??= now;
        row.attempts++;
        Object.assign(row, { state: "sending", tried_at: now, due_at: now + 2 * ATTEMPT_TIMEOUT });
        claims.set(name, { row, destination });
      }
      changed.push(row);
    }
    // An email that some recipients have taken holds up nothing: they should not wait for the others.
    if (row.state === "sending" && row.recipients_left === null && ahead === undefined) blocked.set(name, row.due_at!);
  }
  await saveDeliveryProgress(tx, changed);
  return [...claims.values()];
}

/** Makes a destination's waiting messages due, once it is known or likely to work again. */
export function retryMessagesNow(tx: Session, destination: string, now: number): Promise<void> {
  return makeDeliveriesDue(tx, destination, now, now - LONGEST_GAP);
}

/** Records an attempt, unless another node has begun a later one. */
export async function recordAttempt(
  tx: Session,
  row: DeliveryRow,
  failure: SendFailure | undefined,
  now: number,
): Promise<void> {
  await lockAlerts(tx);
  const { destination, attempts } = row;
  const error = failure ? JSON.stringify(failure.reason) : null;
  let outcome: Pick<DeliveryRow, "state" | "due_at"> = { state: failure ? "failed" : "delivered", due_at: null };
  if (failure && !failure.final && now - row.sealed_at! < GIVE_UP_AFTER) {
    const asked = Math.min(failure.retryAfter ?? 0, LONGEST_QUEUEING);
    outcome = { state: "sending", due_at: now + Math.max(asked, backoff(attempts, FIRST_BACKOFF, LONGEST_BACKOFF)) };
  }
  const left = failure?.recipientsLeft ? JSON.stringify(failure.recipientsLeft) : row.recipients_left;
  await saveAttemptOutcome(tx, { ...row, ...outcome, error, recipients_left: left });
  if (outcome.due_at !== null) return;
  if (!failure && attempts > 1) await retryMessagesNow(tx, destination, now);
  await trimDeliveries(tx, destination, KEPT_PER_DESTINATION);
}
