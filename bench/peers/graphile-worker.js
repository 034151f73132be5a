import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { callers } from "../inside/callers.js";
import { keyOf } from "../inside/keys.js";
import { note } from "../inside/probe.js";
import { everyFire, KEYS, serve } from "./serve.js";

const connectionString = process.env.BENCH_STORE;
// It would otherwise write a line for every job.
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));

// Jobs for a later time are found by polling. Those that are due at once are announced by NOTIFY, which is all that a
// "notified" worker needs, and polls would get in its way. A "caller" only adds jobs, for a worker in another process.
const [role = "polling"] = process.argv.slice(2);
if (role !== "caller") {
  await run({
    taskList: { probe: ({ schedule, due }) => note(schedule, due) },
    parsedCronItems: [],
    preset: {
      worker: {
        connectionString,
        logger,
        concurrentJobs: 24,
        maxPoolSize: 26,
        pollInterval: role === "polling" ? 20 : 2000,
        localQueue: { size: 1000 },
        completeJobBatchDelay: 0,
        failJobBatchDelay: 0,
      },
    },
  });
}
const utils = await makeWorkerUtils({ connectionString, logger });

const jobsByKey = new Map();

/** A named queue runs one job at a time, so each key has two, which its jobs take in turn. */
function queueOf({ schedule }) {
  const key = keyOf(schedule, KEYS);
  jobsByKey.set(key, (jobsByKey.get(key) ?? 0) + 1);
  return `${key}-${jobsByKey.get(key) % 2}`;
}

await serve({
  ...callers({
    one: (payload) => utils.addJob("probe", payload),
    many: (list) => utils.addJobs(list.map((payload) => ({ identifier: "probe", payload }))),
    inTransaction: (payload, connection) =>
      connection.query("SELECT graphile_worker.add_job('probe', $1)", [JSON.stringify(payload)]),
  }),
  add: everyFire((fires) =>
    utils.addJobs(
      fires.map((payload) => ({
        identifier: "probe",
        payload,
        runAt: new Date(payload.due),
        queueName: KEYS ? queueOf(payload) : undefined,
      })),
    ),
  ),
  // It deletes a job that has succeeded.
  isSettled: () =>
    utils.withPgClient(async (client) => {
      return (await client.query("SELECT 1 FROM graphile_worker._private_jobs LIMIT 1")).rowCount === 0;
    }),
});
