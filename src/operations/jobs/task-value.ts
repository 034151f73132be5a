/** Jobs that are given their task as a value, against which their data is checked. */
import { invalidInput } from "../../model/errors.js";
import type { JobInput } from "../../model/job.js";
import { type Json, mergeData } from "../../model/json.js";
import { type DataField, type DataOf, findDataIssues, type TaskValue } from "../../model/task-ref.js";
import type { TriggerInput } from "../../model/trigger.js";

type Trigger<Data> = Omit<TriggerInput, "data"> & Data;

/** The job has all the data that the task needs, or each of its triggers adds some. */
export type JobOfTask<Task extends TaskValue> = Omit<JobInput, "task" | "data" | "triggers"> & { task: Task } & (
    | (DataField<DataOf<Task>> & { triggers?: Trigger<{ data?: Partial<DataOf<Task>> }>[] })
    | { data?: Partial<DataOf<Task>>; triggers: Trigger<{ data: Partial<DataOf<Task>> }>[] }
  );

export type GivenJob = Omit<JobInput, "task"> & { task?: string | TaskValue | undefined };

/** Checks what each trigger's runs would be given, and replaces task values by their names. */
export async function withTaskNames(jobs: GivenJob[]): Promise<JobInput[]> {
  for (const [i, job] of jobs.entries()) {
    const task = job?.task;
    if (typeof task !== "object" || task === null) continue;
    const triggers = Array.isArray(job.triggers) && job.triggers.length > 0 ? job.triggers : [undefined];
    for (const [t, trigger] of triggers.entries()) {
      const path = trigger?.data === undefined ? ["jobs", i, "data"] : ["jobs", i, "triggers", t, "data"];
      const issues = await findDataIssues(task, mergeData(job.data as Json, trigger?.data as Json), path);
      if (issues.length > 0) throw invalidInput(issues);
    }
    // Anything else that is given as a task is left for the job's schema to refuse.
    if (typeof task.name === "string") jobs[i] = { ...job, task: task.name };
  }
  return jobs as JobInput[];
}
