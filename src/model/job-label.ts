/** Apart from the schemas, so that the command line can name a job without loading them. */
import type { JobKey } from "./fields.js";

export const DEFAULT_GROUP = "default";

/** How messages name a job. */
export function jobLabel({ group, name }: JobKey): string {
  return group === DEFAULT_GROUP ? name : `${group}/${name}`;
}
