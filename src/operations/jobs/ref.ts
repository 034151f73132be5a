import type { z } from "zod";
import type { JobKey, jobKeySchema } from "../../model/fields.js";
import { requireJob } from "../../store/jobs/rows.js";
import type { Session } from "../../store/session.js";

/** A job's name in the default group, or anything that has its `group` and `name`, such as the job itself. */
export type JobRef = string | z.input<typeof jobKeySchema>;

export function keyFrom(job: JobRef): z.input<typeof jobKeySchema> {
  return typeof job === "string" ? { name: job } : { group: job?.group, name: job?.name };
}

export const ownGroup = ({ group }: { group: string }): string[] => [group];

export async function ownPool({ group, name }: JobKey, db: Session): Promise<string[]> {
  return [(await requireJob(db, { group, name })).pool];
}
