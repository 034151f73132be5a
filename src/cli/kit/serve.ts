import { constants } from "node:os";
import type { Logger } from "../../runtime/logger.js";
import { whenOutputCloses } from "./run.js";

interface Service {
  stop(): Promise<void>;
}

/** One Ctrl-C arrives twice under npm: from the terminal, and passed on by npm. */
const ECHO_WITHIN = 300;

/**
 * Starts a service and resolves once a signal has stopped it in good order, even one that came during the start.
 * A second signal ends the process at once. `start` is given a controller that is aborted when it is time to stop.
 */
export async function serve(logger: Logger, start: (stopping: AbortController) => Promise<Service>): Promise<void> {
  const stopping = new AbortController();
  const asked = new Promise((resolve) => stopping.signal.addEventListener("abort", resolve));
  let firstAt: number | undefined;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      logger.info({ signal }, `Stopping on ${signal}; a second signal exits at once`);
      return stopping.abort();
    }
    const isEcho = signal === "SIGINT" && process.env.npm_execpath && performance.now() - firstAt < ECHO_WITHIN;
    if (!isEcho) process.exit(128 + constants.signals[signal]);
  };
  process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  // A task that prints to a closed pipe is no reason to end the others.
  whenOutputCloses(() => {});

  const service = await start(stopping);
  await asked;
  await service.stop();
  logger.info({}, "Stopped");
}
