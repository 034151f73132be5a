import { setImmediate as nextTurn, setTimeout as pause } from "node:timers/promises";
import type { AppContext } from "../executor/run.js";
import { CarillonError } from "../model/errors.js";
import { atField } from "../model/validate.js";
import { createLogger } from "../runtime/logger.js";
import { performance, setImmediate } from "../runtime/timers.js";
import { type Duration, toMilliseconds } from "../time/duration.js";
import { parseInstant } from "../time/index.js";
import type { SchedulerNode } from "../node/node.js";
import type { SchedulerOptions } from "../node/options.js";
import { launch, type Scheduler } from "../node/start.js";
import { ManualClock } from "./manual-clock.js";

export interface TestSchedulerOptions<Context = AppContext> extends SchedulerOptions<Context> {
  /** Where the clock starts; the present if left out. */
  now?: Date | string;
}

export interface SettleOptions {
  /** False for tasks that wait for the test itself. By default every task ends, or is in `sleep`, before time moves on. */
  waitForTasks?: boolean;
}

export interface TestScheduler extends Scheduler {
  now(): Date;
  /** Moves the clock on, stopping at every fire, retry, timeout and `sleep` on the way. */
  advance(duration: Duration, options?: SettleOptions): Promise<void>;
  advanceTo(time: Date | string, options?: SettleOptions): Promise<void>;
  /** Sets the clock in one step, as after downtime. It may go back. */
  jumpTo(time: Date | string, options?: SettleOptions): Promise<void>;
  /** Does all that is due now, without moving the clock. */
  settle(options?: SettleOptions): Promise<void>;
  /** Raises the alerts that are due now and sends the messages that are. Unless told not to, it waits for the answers. */
  settleAlerts(options?: { waitForAnswers?: boolean }): Promise<void>;
  /** For tasks that take time: waits on this clock. It rejects if the signal aborts. */
  sleep(duration: Duration, signal?: AbortSignal): Promise<void>;
}

const FOR_EVER = 36_500 * 86_400_000;

const timeOf = (time: Date | string): number =>
  atField([], () => parseInstant(time instanceof Date ? time.toISOString() : time));

/** Less than the 5 s after which Jest and vitest fail a test. */
const WARN_AFTER = 2000;

const WAITING_UNDER_FAKE_TIMERS =
  "The test scheduler is waiting for a task to end, and it does not move your fake timers. If the task waits for one, " +
  "let it use the scheduler's sleep instead, or pass { waitForTasks: false } and move the timers yourself";

/** Jest and vitest put their clock on the functions that they replace. */
const timersAreFake = (): boolean => "clock" in globalThis.setTimeout;

/** Resolves when the scheduler and its executor have nothing left to do or to tell each other. */
async function settle(
  node: SchedulerNode,
  sleepers: () => number,
  { waitForTasks = true }: SettleOptions,
): Promise<void> {
  let commits = 0;
  const count = (): number => commits++;
  node.batchListeners.push(count);
  let warnAt = performance.now() + WARN_AFTER;
  for (let calm = 0; calm < 2;) {
    const before = commits;
    node.executor?.reportNow();
    await nextTurn();
    await node.engine.idle();
    const { running = 0, queued = 0, unacknowledged = 0 } = node.executor?.load() ?? {};
    const sent = node.executor ? node.fleet.peer(node.executor.id).outstanding - node.engine.unsentRuns : 0;
    const working = waitForTasks && running > sleepers();
    const starting = queued > 0 && running < node.parts.settings.concurrency;
    calm = working || starting || unacknowledged > 0 || sent !== running + queued || commits > before ? 0 : calm + 1;
    if (!working) warnAt = performance.now() + WARN_AFTER;
    else if (performance.now() < warnAt) await pause(1);
    else {
      if (timersAreFake()) console.warn(WAITING_UNDER_FAKE_TIMERS);
      warnAt = Infinity;
    }
  }
  node.batchListeners.splice(node.batchListeners.indexOf(count), 1);
}

/** The real scheduler, in memory and keeping all history unless told otherwise, on a clock that the test moves. */
export async function startTestScheduler<Context = AppContext>(
  options: TestSchedulerOptions<Context> = {},
): Promise<TestScheduler> {
  const { now = new Date(), ...given } = options;
  const clock = new ManualClock(timeOf(now));
  const retention = { maxAge: FOR_EVER, maxRunsPerJob: 100_000_000 };
  const defaults = { store: "memory:", drainTimeout: 0, retention, logger: createLogger({ level: "error" }) };
  const { scheduler, node } = await launch(
    { ...defaults, ...given },
    { clock, lookahead: FOR_EVER, prepare: async (_api, { engine }) => void (engine.firingSuspended = true) },
  );
  // A turn later the caller has the scheduler, which its tasks and listeners may need.
  setImmediate(() => (node.engine.firingSuspended = false));

  let sleepers = 0;
  const calm = (settleOptions: SettleOptions = {}): Promise<void> => settle(node, () => sleepers, settleOptions);
  const moveTo = async (end: number, settleOptions?: SettleOptions): Promise<void> => {
    if (end < clock.now()) throw new CarillonError("invalid", "that time has passed; only jumpTo can go back");
    await calm(settleOptions);
    while (clock.now() < end) {
      const delayEnds = node.firesFrom > clock.now() ? node.firesFrom : Infinity;
      clock.set(Math.min(end, clock.nextTimerAt(), node.engine.status.nextDueAt, delayEnds));
      // Only a jump is an outage.
      node.uptime.mark(true);
      await calm(settleOptions);
    }
    // Or the node would be listed as silent since the old time.
    await node.published();
    await node.uptime.write();
  };
  return {
    ...scheduler,
    now: () => new Date(clock.now()),
    advance: async (duration, settleOptions) => moveTo(clock.now() + toMilliseconds(duration), settleOptions),
    advanceTo: async (time, settleOptions) => moveTo(timeOf(time), settleOptions),
    async jumpTo(time, settleOptions) {
      await calm(settleOptions);
      clock.set(timeOf(time));
      await moveTo(clock.now(), settleOptions);
    },
    settle: calm,
    settleAlerts: ({ waitForAnswers = true } = {}) => node.alerter!.idle(waitForAnswers),
    sleep: (duration, signal) =>
      new Promise((resolve, reject) => {
        signal?.throwIfAborted();
        const wake = (): void => {
          sleepers--;
          cancel();
          signal?.removeEventListener("abort", wake);
          if (signal?.aborted) reject(signal.reason);
          else resolve();
        };
        const cancel = clock.after(toMilliseconds(duration), wake);
        signal?.addEventListener("abort", wake);
        sleepers++;
      }),
  };
}
