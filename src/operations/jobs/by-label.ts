import { invalidInput } from "../../model/errors.js";
import { DEFAULT_GROUP, type JobKey, jobKeySchema } from "../../model/fields.js";
import { findJobs, keyOf, keyText } from "../../store/jobs/rows.js";
import { mayTouch } from "../calls/access.js";
import type { Context } from "../calls/operation.js";

/**
 * The job that a list's filter means by `text`: a name, or `group/name` as lists show it. Names and groups may hold slashes
 * themselves, so the jobs that exist decide, and one whose name is the whole text comes first.
 */
export async function jobMeantBy({ db, actor }: Context, text: string, group: string | undefined): Promise<JobKey> {
  const whole = { group: group ?? DEFAULT_GROUP, name: text };
  const splits = [...text.matchAll(/\//g)]
    .map(({ index }) => ({ group: text.slice(0, index), name: text.slice(index + 1) }))
    .filter((key) => (group ?? key.group) === key.group && jobKeySchema.safeParse(key).success);
  if (splits.length === 0) return whole;
  const open = [whole, ...splits].filter((key) => mayTouch(actor, key.group));
  const found = await findJobs(db, open);
  if (found.has(keyText(whole))) return whole;
  const keys = [...found.values()].map(keyOf);
  if (keys.length <= 1) return keys[0] ?? open[0] ?? splits[0]!;
  const readings = keys.map((key) => `"${key.name}" in the group "${key.group}"`).join(" or ");
  throw invalidInput([{ path: ["job"], message: `could be ${readings}; give the group too` }]);
}
