import { SystemClock } from "../runtime/clock.js";
import type { Logger } from "../runtime/logger.js";
import type { DispatchTable } from "./dispatch-table.js";
import type { AttemptRunner } from "./runner.js";
import type { Slots } from "./slots.js";

/** How long a draining executor waits for tasks that it has aborted, and then for acknowledgements. */
const ABORT_GRACE = 1000;
const DELIVERY_TIMEOUT = 10_000;

/** The waiting that an executor does between refusing new work and closing. */
export class Drain {
  private wanted: { isDone(): boolean; resolve(): void } | undefined;
  private cutShort = false;

  constructor(
    private readonly parts: { slots: Slots; runner: AttemptRunner; dispatches: DispatchTable; logger: Logger },
  ) {}

  /** Resolves to whether every result was acknowledged. */
  async finishWork(timeout: number): Promise<boolean> {
    const { slots, runner, dispatches, logger } = this.parts;
    const isIdle = (): boolean => slots.running.length === 0;
    await this.until(isIdle, timeout);
    for (const { attempt } of slots.running) {
      const { id, task } = attempt!.dispatch;
      logger.warn({ runId: id, task }, `Run ${id} of the task "${task}" outlived the drain timeout and is aborted`);
      attempt!.abort("exiting");
    }
    await this.until(isIdle, ABORT_GRACE);
    slots.abandonAll();
    runner.close();
    await this.until(() => dispatches.unacknowledged === 0, DELIVERY_TIMEOUT);
    const count = dispatches.unacknowledged;
    if (count > 0) logger.warn({ count }, `Exiting with ${count} results that no scheduler has acknowledged`);
    return count === 0;
  }

  /** Call when a task may have ended, or a result been acknowledged. */
  check(): void {
    if (this.wanted?.isDone()) this.wanted.resolve();
  }

  stopWaiting(): void {
    this.cutShort = true;
    this.wanted?.resolve();
  }

  /** On real time, whatever the executor's clock: a process must be able to exit under a clock that stands still. */
  private async until(isDone: () => boolean, timeout: number): Promise<void> {
    if (isDone() || this.cutShort) return;
    let cancel: (() => void) | undefined;
    await new Promise<void>((resolve) => {
      cancel = new SystemClock().after(timeout, resolve);
      this.wanted = { isDone, resolve };
    });
    cancel?.();
  }
}
