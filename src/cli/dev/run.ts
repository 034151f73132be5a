import { containStrayErrors, loadTasksFile } from "../../executor/tasks-file.js";
import { readJobsFile } from "../../files/index.js";
import { CarillonError } from "../../model/errors.js";
import type { Api } from "../../operations/api.js";
import type { Job } from "../../operations/job-view.js";
import { Loop } from "../../runtime/loop.js";
import { type Extras, launch } from "../../scheduler/start.js";
import { readPages } from "../kit/pages.js";
import { whenOutputCloses } from "../kit/run.js";
import { serve } from "../kit/serve.js";
import { DEFAULT_LISTEN, type LogFlags, loggerFor, type StoreFlags, storeOptions } from "../kit/settings.js";
import { applyAtStart } from "../startup-jobs.js";
import { Narrator } from "./narrator.js";
import { StandIns } from "./pools.js";

export interface DevFlags extends StoreFlags, LogFlags {
  jobs?: string;
  listen?: string;
  concurrency?: number;
  drainTimeout?: string;
}

/** A start that finds its port taken has touched nothing, so it can simply be tried again. */
async function launchAnywhere(options: object, listen: string | undefined, extras: Extras): ReturnType<typeof launch> {
  try {
    return await launch({ ...options, listen: listen ?? DEFAULT_LISTEN }, extras);
  } catch (error) {
    const taken = error instanceof CarillonError && error.message.startsWith(`Cannot listen on ${DEFAULT_LISTEN}:`);
    if (listen !== undefined || !taken) throw error;
    return launch({ ...options, listen: "0" }, extras);
  }
}

export async function runDev(path: string, flags: DevFlags): Promise<void> {
  const { concurrency, drainTimeout } = flags;
  const logger = await loggerFor(flags);
  const file = flags.jobs === undefined ? undefined : await readJobsFile(flags.jobs);
  const options = { ...(await loadTasksFile(path)), ...storeOptions(flags), concurrency, drainTimeout, logger };
  containStrayErrors(logger);

  await serve(logger, async (stopping) => {
    whenOutputCloses(() => stopping.abort());
    const narrator = new Narrator();
    const { scheduler, node } = await launchAnywhere(options, flags.listen, {
      alwaysDeclare: true,
      async prepare(api: Api, { services }) {
        narrator.follow(api, services.events);
        if (file) await applyAtStart(api, file, logger, true);
      },
    });
    const standIns = new StandIns(node);
    const coverJobs = async (): Promise<Job[]> => {
      const { items } = await readPages((page) => scheduler.jobs.list(page));
      standIns.cover(items);
      return items;
    };
    await narrator.begin(await coverJobs(), `Dashboard: ${scheduler.url}`);

    const watch = new Loop({
      duty: "find the pools that jobs name",
      logger,
      pass: () => coverJobs().then(() => 60_000),
    });
    for (const event of ["job:created", "job:updated"] as const) scheduler.on(event, () => watch.wake());
    return {
      async stop() {
        await watch.stop();
        await standIns.drain();
        await narrator.finished();
        await scheduler.stop();
      },
    };
  });
}
