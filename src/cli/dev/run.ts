import { resolve } from "node:path";
import { containUnhandledErrors } from "../../executor/uncaught.js";
import { type LoadedJobsFile, readJobsFile } from "../../files/index.js";
import { CarillonError } from "../../model/errors.js";
import type { SchedulerNode } from "../../node/node.js";
import { type Extras, launch } from "../../node/start.js";
import type { Api } from "../../operations/api.js";
import type { Services } from "../../operations/calls/operation.js";
import type { Job } from "../../operations/jobs/view.js";
import { authenticate } from "../../operations/security/authenticate.js";
import { Loop } from "../../runtime/loop.js";
import { DAY } from "../../time/civil.js";
import { toMilliseconds } from "../../time/duration.js";
import { readPages } from "../kit/pages.js";
import { whenOutputCloses } from "../kit/run.js";
import { serve } from "../kit/serve.js";
import {
  DEFAULT_LISTEN,
  DEV_STORE,
  type LogFlags,
  loggerFor,
  makeLocalFolder,
  type StoreFlags,
  storeOptions,
} from "../kit/settings.js";
import { loadTasks } from "../kit/tasks.js";
import { applyAtStart } from "../startup-jobs.js";
import { Narrator, withoutFailures } from "./narrator.js";
import { StandIns } from "./pools.js";
import { isRunning, readSession, saveSession } from "./session.js";
import type { SupervisorLink } from "./supervised.js";

export interface DevFlags extends StoreFlags, LogFlags {
  reload: boolean;
  jobs?: string;
  listen?: string;
  secret?: string;
  adminToken?: string;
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

/** Reuses the last start's token if it has a month left. A new one expires, in case the store outlives development. */
async function tokenFor(api: Api, services: Services, earlier: string | undefined): Promise<string> {
  const holder = earlier === undefined ? undefined : await authenticate(services, earlier).catch(() => undefined);
  if ((holder?.token?.expiresAt ?? 0) > services.now() + 30 * DAY) return earlier!;
  return (await api.tokens.create({ name: "dev", numbered: true, role: "admin", expiresIn: "60d" })).secret;
}

/** The tasks' jobs are put after the file's, unless the file depends on one, or takes over one that they have dropped. */
async function applyBesideTasks(api: Api, node: SchedulerNode, file: LoadedJobsFile, prune: boolean): Promise<void> {
  const { logger } = node.parts;
  const needsTasks = await api.jobs.apply(file, { keepOthers: true, dryRun: true }).then(
    ({ jobs }) => jobs.some(({ outcome }) => outcome === "kept"),
    (error: unknown) => error instanceof CarillonError && error.issues.some(({ path }) => path.includes("dependsOn")),
  );
  // A fault is ignored here, because the node declares these jobs again as it starts, and reports it then.
  if (needsTasks) await node.registrar.replaceJobs(node.executor!.introduction).catch(() => {});
  await applyAtStart(api, file, logger, prune);
}

export async function runDev(path: string, flags: DevFlags, supervisor?: SupervisorLink): Promise<void> {
  const { secret, adminToken, concurrency, drainTimeout } = flags;
  // A task may change the working directory.
  const folder = process.cwd();
  const logger = withoutFailures(await loggerFor(flags));
  const file = flags.jobs === undefined ? undefined : await readJobsFile(flags.jobs);
  if (flags.store === undefined) makeLocalFolder();
  const options = {
    ...(await loadTasks(path, logger)),
    ...storeOptions({ ...flags, store: flags.store ?? DEV_STORE }),
    secret,
    adminToken,
    concurrency,
    drainTimeout,
    logger,
  };
  containUnhandledErrors(logger);
  const listen = (await supervisor?.waitForTurn(resolve(folder, path))) ?? flags.listen;
  const pid = supervisor ? process.ppid : process.pid;

  await serve(logger, async (stopping) => {
    whenOutputCloses(() => stopping.abort());
    void supervisor?.dismissed.then(() => stopping.abort());
    const narrator = new Narrator();
    const { scheduler, node } = await launchAnywhere(options, listen, {
      async prepare(api, node) {
        narrator.follow(api, node.services.events);
        // In a store that others may use, another file of the same name may have put jobs.
        if (file) await applyBesideTasks(api, node, file, file.sourceIsNamed || flags.store === undefined);
        await node.registrar.replaceJobs(node.executor!.introduction);
      },
    });
    const standIns = new StandIns(node);
    const coverJobs = async (): Promise<Job[]> => {
      const { items } = await readPages((page) => scheduler.jobs.list(page));
      standIns.cover(items);
      return items;
    };
    const earlier = readSession(folder);
    if (isRunning(earlier) && earlier.pid !== pid)
      logger.warn({}, `Another carillon dev (process ${earlier.pid}) seems to run in this folder`);
    const token = await tokenFor(scheduler, node.services, earlier?.token);
    saveSession({ token, url: scheduler.url, pid }, folder);
    supervisor?.send({
      type: "started",
      listen: (listen ?? "").replace(/\d*$/, new URL(scheduler.url!).port),
      drainTimeout: toMilliseconds(node.parts.settings.drainTimeout),
    });
    await narrator.begin(await coverJobs(), `Dashboard: ${scheduler.url}/#token=${token}`);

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
        if (readSession(folder)?.pid === pid) saveSession({ token }, folder);
        await scheduler.stop();
      },
    };
  });
}
