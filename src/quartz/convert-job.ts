/** Says one Quartz job, without its triggers, in Carillon's words. */
import { Unsupported } from "../importing/unsupported.js";
import { DEFAULT_GROUP } from "../model/fields.js";
import type { JobInput } from "../model/job.js";
import { EXECUTOR_BEAN } from "./java/data.js";
import { type DataMap, QUARTZ_GROUP, type QuartzJob } from "./model.js";
import { simpleName } from "./sources/spring/beans.js";

export interface ConvertedJob {
  job: JobInput & { group: string; executor: string; task: string };
  /** Its class only hands the run on to a remote executor. */
  isRemote: boolean;
  /** The ZooKeeper address at which a remote executor is found. */
  registry: string | undefined;
  notes: string[];
}

export const groupFor = (group: string): string => (group === QUARTZ_GROUP ? DEFAULT_GROUP : group);
export const unlessEmpty = (data: DataMap): DataMap | undefined => (Object.keys(data).length > 0 ? data : undefined);

const shortTask = ({ className, method }: QuartzJob): string => simpleName(className) + (method ? `.${method}` : "");

/** Names each job's task after its class. Where that would give different code one name, the bean or full name is used. */
export function nameTasks(jobs: QuartzJob[]): (job: QuartzJob) => string {
  const longTask = ({ bean, className, method }: QuartzJob): string =>
    (bean ?? className) + (method ? `.${method}` : "");
  const meanings = new Map<string, Set<string>>();
  for (const job of jobs)
    meanings.set(shortTask(job), (meanings.get(shortTask(job)) ?? new Set<string>()).add(longTask(job)));
  return (job) => (meanings.get(shortTask(job))!.size > 1 ? longTask(job) : shortTask(job));
}

export function convertJob(source: QuartzJob, pool: string, ownTask: string): ConvertedJob {
  const { name, concurrent, skipsWhileRunning } = source;
  const { [EXECUTOR_BEAN]: bean, ...rest } = source.data;
  const remote = typeof bean === "object" && bean !== null && !Array.isArray(bean) ? bean : undefined;
  const { executorName, discoveryAddress, ...others } = remote ?? {};
  if (remote && (typeof executorName !== "string" || executorName.trim() === "")) {
    throw new Unsupported(`its ${EXECUTOR_BEAN} has no executorName`);
  }
  const lost = Object.keys(others).filter((key) => others[key] !== null);
  const notes = lost.map((key) => `${EXECUTOR_BEAN}.${key} is not carried over`);
  if (bean !== undefined && !remote) notes.push(`its ${EXECUTOR_BEAN} is not a bean, and is kept as data`);
  return {
    job: {
      group: groupFor(source.group),
      name,
      description: source.description,
      task: remote ? name : ownTask,
      data: unlessEmpty(remote ? rest : source.data),
      executor: remote ? (executorName as string).trim() : pool,
      recover: source.recover || undefined,
      overlap: skipsWhileRunning ? "skip" : concurrent === false ? "wait" : "allow",
    },
    isRemote: remote !== undefined,
    registry: typeof discoveryAddress === "string" ? discoveryAddress : undefined,
    notes,
  };
}
