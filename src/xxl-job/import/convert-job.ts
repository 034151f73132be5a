/** Says one XXL-JOB job, without its children, in Carillon's words. */
import { mustFit, Unsupported } from "../../importing/unsupported.js";
import { type JobInput, jobSchema, type Overlap, type Route } from "../../model/job.js";
import { LIMITS } from "../../model/limits.js";
import type { TriggerInput } from "../../model/trigger.js";
import { startOf } from "../../runtime/cut.js";
import { formatDuration } from "../../time/duration.js";
import type { Note, Schedules } from "./schedule.js";
import type { XxlJob } from "./tables.js";

export type ConvertedJob = JobInput & { group: string; triggers: TriggerInput[] };

const BY_AGE = "the instance that has been up longest, and not by the order of addresses";

/** With how the route differs, where that could matter. */
const ROUTES = new Map<string, [Route, difference?: string]>([
  ["FIRST", ["first", BY_AGE]],
  ["LAST", ["first", BY_AGE]],
  ["FAILOVER", ["first", BY_AGE]],
  ["ROUND", ["round-robin"]],
  ["LEAST_FREQUENTLY_USED", ["round-robin"]],
  ["LEAST_RECENTLY_USED", ["round-robin"]],
  ["RANDOM", ["random"]],
  ["CONSISTENT_HASH", ["consistent-hash", "one instance for good, but perhaps another than now"]],
  ["BUSYOVER", ["least-busy", "the instance with the least work, and waits for the job's last run on any"]],
  ["SHARDING_BROADCAST", ["broadcast"]],
]);

/** XXL-JOB takes any other text as SERIAL_EXECUTION. */
const OVERLAPS = new Map<string, Overlap>([
  ["DISCARD_LATER", "skip"],
  ["COVER_EARLY", "replace"],
]);

/** XXL-JOB looks for failures to retry this often. */
const RETRY_AFTER = "10s";

function routeOf({ route: name }: XxlJob, note: Note): Route {
  const [route, difference] = ROUTES.get(name) ?? [];
  if (!route) note(`the route "${name}" is unknown, and became round-robin`);
  if (difference) note(`the route ${name} became ${route}, which chooses ${difference}`);
  return route ?? "round-robin";
}

function scheduleOf(source: XxlJob, schedules: Schedules, note: Note): TriggerInput[] {
  try {
    const trigger = schedules.triggerOf(source, note);
    return trigger ? [trigger] : [];
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    note(`the job is imported without its schedule: ${error.message}`);
    return [];
  }
}

/** Throws `Unsupported`, before it has made any note. */
export function convertJob(source: XxlJob, schedules: Schedules, note: Note): ConvertedJob {
  const { id, application, handler, param, timeout, retries, glueType, author } = source;
  if (glueType !== "BEAN")
    throw new Unsupported(`${glueType} is source code, which Carillon never sends; make it a handler`);
  if (!application) throw new Unsupported("its executor group has been deleted");
  if (handler === "") throw new Unsupported("it names no handler");
  const job = {
    group: application.name,
    name: `${startOf(handler, LIMITS.name - `-${id}`.length)}-${id}`,
    description: [source.description, author && `(${author})`].filter(Boolean).join(" ") || undefined,
    task: handler,
    data: { param: param || undefined, jobId: id },
    executor: application.name,
    timeout: timeout > 0 ? formatDuration(timeout * 1000) : undefined,
    retry: retries > 0 ? { maxAttempts: retries + 1, backoff: RETRY_AFTER, maxBackoff: RETRY_AFTER } : undefined,
    overlap: OVERLAPS.get(source.block) ?? "wait",
  };
  mustFit(jobSchema, job);

  const triggers = scheduleOf(source, schedules, note);
  if (job.overlap === "wait" && triggers.length > 0) {
    note(
      "fires that pile up behind a long run are misfires, where SERIAL_EXECUTION queues them; to run each, write misfire: all",
    );
  }
  if (source.alarmEmail)
    note(`alarms to ${source.alarmEmail} are not carried over; add a destination with carillon alerts`);
  if (application.typedAddresses !== undefined) {
    note(
      `the addresses of ${application.name} were typed in (${application.typedAddresses}); its instances must register under that appname`,
    );
  }
  return { ...job, route: routeOf(source, note), triggers };
}
