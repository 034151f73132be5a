/** A task as those who ask for its runs know it: by its name, or as the value that gives types to its data and result. */
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Issue } from "./errors.js";
import type { AsJson, Json } from "./json.js";

export interface TaskValue {
  name: string;
  schema?: StandardSchemaV1 | undefined;
}

export type TaskRef = string | TaskValue;

export type DataOf<Task> = Task extends { schema?: StandardSchemaV1<infer Input, unknown> | undefined }
  ? Input
  : unknown;

/** What a task returns, as it is read back from the store. */
export type ResultOf<Task> = Task extends { handler: (run: never) => infer Result } ? AsJson<Awaited<Result>> : Json;

/** A run with no data is given `{}`, so `data` is optional only for a task that accepts that. */
export type DataField<Data> = {} extends Data ? { data?: Data } : { data: Data };

/** The arguments that describe one run of a task. They may be left out if the task needs no data. */
export type OneRunArgs<Task, Run> = {} extends DataOf<Task> ? [run?: Run] : [run: Run];

export const nameOfTask = (task: TaskRef): string => (typeof task === "string" ? task : task?.name);

/** A schema's complaints, each with its place below `base`. */
export function issuesAt(base: Issue["path"], issues: readonly StandardSchemaV1.Issue[]): Issue[] {
  return issues.map(({ path = [], message }) => {
    const keys = path.map((step) => (typeof step === "object" ? step.key : step));
    return { path: [...base, ...keys.map((key) => (typeof key === "number" ? key : String(key)))], message };
  });
}

/** What a task's schema has against this data. The executor checks again, but only here can the caller be told. */
export async function findDataIssues(task: TaskRef, data: unknown, base: Issue["path"]): Promise<Issue[]> {
  const schema = typeof task === "string" ? undefined : task?.schema;
  const checked = await schema?.["~standard"].validate(data === undefined ? {} : data);
  return issuesAt(base, checked?.issues ?? []);
}
