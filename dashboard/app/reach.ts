/** What a reader who is limited to some groups may do with a job that they can see. The scheduler checks for itself. */
import { groupsNamedBy } from "../../src/model/groups-named.js";
import type { Job } from "./model.js";
import { identity } from "./queries.js";
import { t } from "./words.js";

/** Whether they may start work there. Unless their pools are named, they have those of their groups' jobs. */
export const hasPool = (pool: string): boolean => identity().pools?.includes(pool) ?? true;

export function whyNotEditable(job: Job): string | undefined {
  if (!hasPool(job.executor)) {
    return t(
      `You may not edit or start this job, as you lack its pool "${job.executor}".`,
      `你无权使用执行器池“${job.executor}”，因此不能编辑或启动该作业。`,
    );
  }
  const closed = groupsNamedBy(job).find((group) => identity().groups?.includes(group) === false);
  return (
    closed &&
    t(
      `You may not edit this job, as it waits for one in the group "${closed}", which you lack.`,
      `该作业依赖分组“${closed}”中的作业，而你无权使用该分组，因此不能编辑它。`,
    )
  );
}
