/** Says one Quartz job, without its triggers, in Carillon's words. */
import { DEFAULT_GROUP } from "../model/fields.js";
import type { JobInput } from "../model/job.js";
import { EXECUTOR_BEAN } from "./java/data.js";
import { type DataMap, QUARTZ_GROUP, type QuartzJob, Unsupported } from "./model.js";
import { simpleName } from "./sources/beans.js";

export interface ConvertedJob {
  job: JobInput & { group: string; executor: string; task: string };
  /** The ZooKeeper address at which a remote executor is found. */
  registry: string | undefined;
  notes: string[];
}

export const groupFor = (group: string): string => (group === QUARTZ_GROUP ? DEFAULT_GROUP : group);
export const unlessEmpty = (data: DataMap): DataMap | undefined => (Object.keys(data).length > 0 ? data : undefined);

export function convertJob(source: QuartzJob, pool: string): ConvertedJob {
  const { name, className, method, concurrent } = source;
  const { [EXECUTOR_BEAN]: bean, ...rest } = source.data;
  const remote = typeof bean === "object" && bean !== null && !Array.isArray(bean) ? bean : undefined;
  const { executorName, discoveryAddress, ...others } = remote ?? {};
  if (remote && (typeof executorName !== "string" || executorName.trim() === "")) {
    throw new Unsupported(`its ${EXECUTOR_BEAN} has no executorName`);
  }
  const lost = Object.keys(others).filter((key) => others[key] !== null);
  const notes = lost.map((key) => `${EXECUTOR_BEAN}.${key} is not carried over`);
  if (bean !== undefined && !remote) notes.push(`its ${EXECUTOR_BEAN} is not a bean, and is kept as data`);
  const ownTask = method ? `${simpleName(className)}.${method}` : simpleName(className);
  return {
    job: {
      group: groupFor(source.group),
      name,
      description: source.description,
      task: remote ? name : ownTask,
      data: unlessEmpty(remote ? rest : source.data),
      executor: remote ? (executorName as string).trim() : pool,
      recover: source.recover || undefined,
      overlap: concurrent === false ? "wait" : "allow",
    },
    registry: typeof discoveryAddress === "string" ? discoveryAddress : undefined,
    notes,
  };
}
