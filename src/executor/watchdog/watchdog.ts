/**
 * Keeps an executor alive in the cluster's eyes while a task blocks its event loop. A second thread watches the first
 * one's ticks. When they stop, it loads a messenger, which tells the nodes that the process lives and what is running.
 * Until then it has loaded nothing, and none of the executor's ordinary traffic passes through it.
 */
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Alive } from "../../link/messages.js";
import { messageOf } from "../../model/errors.js";
import type { Logger } from "../../runtime/logger.js";
import { findScript, RUN_SCRIPT } from "../../runtime/own-files.js";
import type { Activity } from "./activity.js";

/** A messenger's module exports `openMessenger(settings)`, which resolves to one of these. */
export interface Messenger {
  send(message: Alive): Promise<void> | void;
  close(): Promise<void> | void;
}

export interface WatchdogOptions<Settings> {
  executor: { id: string; activity: Activity };
  /** The messenger's module, as a path below dist/. scripts/build-commonjs.js must list it. */
  messenger: string;
  settings: Settings;
  /** The messenger calls into SQLite, which aborts the whole process if its thread is ended during a call. */
  mustFinish?: boolean;
  logger: Logger;
}

/** How long `stop` waits for a messenger to close. */
const CLOSE_TIMEOUT = 2000;

// It counts its own polls and not the time, so a freeze of the whole process is not taken for a block. After a block it
// speaks on for ten seconds, in which the other thread can make its own links again.
const THREAD = `
const { parentPort, workerData: { id, memory, modules, settings } } = require("node:worker_threads");
const { setTimeout: sleep } = require("node:timers/promises");
const POLL = 250, BLOCKED_AFTER = 4, SPEAKS_FOR = 40;
const stopping = new AbortController();
parentPort.on("message", (change) => (change ? Object.assign(settings, change) : stopping.abort()));
(async () => {
  const ticks = new Float64Array(memory, 0, 1);
  let seen, stillFor = 0, pollsLeft = 0, loaded, messenger, failure;
  while (await sleep(POLL, true, { signal: stopping.signal }).catch(() => false)) {
    stillFor = ticks[0] === seen ? stillFor + 1 : 0;
    seen = ticks[0];
    if (stillFor >= BLOCKED_AFTER) pollsLeft = SPEAKS_FOR;
    if (pollsLeft === 0) continue;
    try {
      const [{ Activity }, { openMessenger }] = (loaded ??= await Promise.all(modules.map(${RUN_SCRIPT})));
      messenger ??= await openMessenger(settings);
      const blocked = stillFor >= BLOCKED_AFTER && ticks[0] === seen;
      await messenger.send({ type: "alive", id, blocked, running: blocked ? new Activity(memory).running() : [] });
    } catch (error) {
      if (failure !== error.message) parentPort.postMessage((failure = error.message));
    }
    if (--pollsLeft > 0) continue;
    await messenger?.close();
    messenger = undefined;
  }
  await messenger?.close();
  process.exit();
})();`;

export class Watchdog<Settings extends object> {
  private worker: Worker | undefined;
  private readonly mustFinish: boolean;

  constructor({
    executor: { id, activity },
    messenger,
    settings,
    mustFinish = false,
    logger,
  }: WatchdogOptions<Settings>) {
    this.mustFinish = mustFinish;
    const warn = (cause: unknown): void =>
      logger.warn(
        {},
        `If a task blocks the event loop for seconds, its run may be taken for lost: ${messageOf(cause)}`,
      );
    try {
      const modules = ["executor/watchdog/activity.js", messenger].map(findScript);
      // The parent's own flags, such as --input-type or a loader, mean nothing to this script.
      const workerData = { id, memory: activity.memory, modules, settings };
      this.worker = new Worker(THREAD, { eval: true, execArgv: [], workerData });
      this.worker
        .on("message", warn)
        .on("error", warn)
        .on("exit", () => (this.worker = undefined));
      this.worker.unref();
    } catch (error) {
      warn(error);
    }
  }

  /** Applies to messengers that are opened from now on. */
  change(settings: Partial<Settings>): void {
    this.worker?.postMessage(settings);
  }

  async stop(): Promise<void> {
    const { worker } = this;
    if (!worker) return;
    worker.ref();
    worker.postMessage(null);
    const signal = this.mustFinish ? undefined : AbortSignal.timeout(CLOSE_TIMEOUT);
    await once(worker, "exit", { signal }).catch(() => worker.terminate());
  }
}
