/**
 * Brings callbacks and runs together, whichever comes first.
 *
 * An instance repeats a callback until it is accepted. So one is accepted only when a node has stored its result, and the
 * gateway need keep nothing through a restart.
 */
import { EventEmitter, once } from "node:events";
import { LRUCache } from "lru-cache";
import type { Callback } from "./protocol.js";

/** Instances wait 3 seconds for an answer. */
const ANSWER_WITHIN = 2500;
const REMEMBERED = 100_000;
const UNSTORED_TEXT = 64 * 2 ** 20;

type Listener = (callback: Callback) => void;

export interface CallbacksOptions {
  /** Whether every run that a node still waits for has been made known here. */
  knowsAllRuns(): boolean;
  /** These need not be repeated, which the other gateways must learn. */
  onSettled(logIds: number[]): void;
}

export class Callbacks {
  /** Of attempts whose results no node has stored yet. */
  private readonly listeners = new Map<number, Listener>();
  private readonly lateListeners = new LRUCache<number, Listener>({ max: REMEMBERED });
  private readonly unsettled = new LRUCache<number, Callback>({
    max: REMEMBERED,
    maxSize: UNSTORED_TEXT,
    sizeCalculation: ({ message }) => message.length + 1,
  });
  private readonly settled = new LRUCache<number, true>({ max: REMEMBERED });
  private readonly settlings = new EventEmitter().setMaxListeners(0);

  constructor(private readonly options: CallbacksOptions) {}

  expect(logId: number, listener: Listener): void {
    this.listeners.set(logId, listener);
    const early = this.unsettled.get(logId);
    if (early) listener(early);
  }

  /** For an attempt that has been reported as lost. */
  expectLate(logId: number, listener: Listener): void {
    this.lateListeners.set(logId, listener);
  }

  /** The runs have gone to another gateway. */
  forgetRuns(): void {
    this.listeners.clear();
    this.lateListeners.clear();
  }

  /** The first callback for a run stands. */
  receive(callback: Callback): void {
    const { logId } = callback;
    if (this.settled.has(logId)) return this.options.onSettled([logId]);
    const first = this.unsettled.get(logId) ?? callback;
    this.unsettled.set(logId, first);
    const listener = this.lateListeners.get(logId) ?? this.listeners.get(logId);
    if (listener) listener(first);
    // One that nobody waits for is a repeat, or is for a run of XXL-JOB's own admin.
    else if (this.options.knowsAllRuns()) this.stored([logId]);
  }

  /** Takes in that a node has stored a result for each of these. A lost attempt's callback is still wanted. */
  stored(logIds: number[]): void {
    for (const logId of logIds) this.listeners.delete(logId);
    const answered = logIds.filter((logId) => this.unsettled.has(logId) || !this.lateListeners.has(logId));
    if (answered.length === 0) return;
    this.settle(answered);
    this.options.onSettled(answered);
  }

  settle(logIds: number[]): void {
    for (const logId of logIds) {
      this.unsettled.delete(logId);
      this.lateListeners.delete(logId);
      this.settled.set(logId, true);
      this.settlings.emit(String(logId));
    }
  }

  /** Resolves to whether all were settled in time for the instance to hear of it. */
  async whenSettled(logIds: number[]): Promise<boolean> {
    const signal = AbortSignal.timeout(ANSWER_WITHIN);
    try {
      for (const logId of logIds) if (!this.settled.has(logId)) await once(this.settlings, String(logId), { signal });
      return true;
    } catch {
      return false;
    }
  }
}
